import { memoize, once } from 'es-toolkit';
import { type Agent, scriptedAgent } from '../agents/agent.js';
import { codeAgent } from '../agents/code/agent.js';
import { Programs } from '../agents/code/programs.js';
import { Endpoint, modelAgent } from '../agents/endpoint.js';
import { trialOf } from '../agents/probe.js';
import { type ResolvedAgent, servingOf } from '../agents/resolve.js';
import { isRemote } from '../agents/spec.js';
import { promptEditor } from '../agents/wording.js';
import { InputError } from '../lib/errors.js';
import { loadsItsOwnWay, reasonsFirst, templateArgumentsIn } from '../models/check.js';
import type { Model } from '../models/resolve.js';
import type { BesideTrainers, Server } from '../models/serve.js';
import { deviceOf, type ModelServers, planServers, startServers } from '../models/serve.js';
import { arithmeticOf } from '../models/server-groups.js';
import type { Team, Terms } from '../stage/crew.js';
import type { DurableWork } from '../stage/durable-work.js';
import { doDurably } from '../stage/durable-work.js';
import type { Item, Work } from '../stage/performer.js';
import { shareDurably } from '../stage/shared-work.js';
import { storeSources } from '../store/sources.js';
import { type AgentTerms, type Brief, portable } from './portable.js';
import { sampleDecisions } from './random-play.js';
import type { ArenaContext } from './settings.js';

export interface ConnectedAgents {
  /** The stage's context, whose signal is also aborted when a server dies. */
  context: ArenaContext;
  /** Empty unless the agent is a model. */
  replicasOf(player: ResolvedAgent): Endpoint[];
  /** All the turns of one game go to one replica, which has its transcript cached. */
  agentFor(player: ResolvedAgent, gameNumber: number): Agent;
}

/** Paid work that any worker can do a part of, once it has the agents. Its input and its items must be plain JSON. */
export interface AgentJob<Input, Kind extends Item, Result> {
  /** By which a helper finds it. */
  name: string;
  start(agents: ConnectedAgents, players: ResolvedAgent[], input: Input): Work<Kind, Result>;
}

type Sharing<Input, Kind extends Item, Result> = Omit<DurableWork<Kind, Result>, keyof Work<Kind, Result>> & {
  /** Those that the items need, which may be policy versions of the connected ones. */
  players: ResolvedAgent[];
  input: Input;
};

const templateKey = ({ checksum }: Model, sampling: { extra_body: Record<string, unknown> }): string =>
  JSON.stringify([checksum, templateArgumentsIn(sampling)]);

/** Connects to some agents. Checkpoints are served from when they are first needed until this is disposed of. */
export class AgentConnections implements AsyncDisposable {
  #servers: Promise<ModelServers> | undefined;
  #reasoners: Promise<Set<string>> | undefined;
  #team: Team | undefined;
  readonly #plan = once(() => planServers(this.context, this.#checkpoints));
  readonly #programs: Programs;

  constructor(
    private readonly context: ArenaContext,
    private readonly players: ResolvedAgent[],
    private readonly beside: BesideTrainers = {},
  ) {
    this.#programs = new Programs(context.config.python);
  }

  get #checkpoints(): Server[] {
    return this.players.flatMap(({ spec, model, version }) =>
      spec.type === 'checkpoint' && model
        ? [{ model, settings: servingOf(this.context.config, spec), learns: version?.learning }]
        : [],
    );
  }

  /** Where this worker would run the models, if there are any. */
  device(): Promise<Terms['device']> {
    return deviceOf(this.context, this.#checkpoints);
  }

  async arithmetic(): Promise<string> {
    return arithmeticOf(await this.#plan());
  }

  servers(): Promise<ModelServers> {
    this.#servers ??= this.#plan().then((groups) => startServers(this.context, groups, this.beside));
    return this.#servers;
  }

  /** Does a job on this worker and, if there is more than it can do at once, on any other that will help. */
  async share<Input, Kind extends Item, Result>(
    job: AgentJob<Input, Kind, Result>,
    { players, input, ...rest }: Sharing<Input, Kind, Result>,
  ): Promise<void> {
    const { crew, config } = this.context;
    // A person has one seat to watch, on one worker.
    const isShared = rest.items.length > rest.concurrency && players.every(({ spec }) => spec.type !== 'human');
    if (this.#team?.isDismissed()) await this.#disband();
    if (crew && isShared && !this.#team) {
      const [device, arithmetic] = [await this.device(), await this.arithmetic()];
      const terms: AgentTerms = { kind: 'agents', device, arithmetic, players: this.players.map(portable) };
      // Before this worker's own models are loaded, so that the helpers load theirs meanwhile.
      this.#team = await crew.invite(config, terms);
    }
    const agents = await this.readyFor(players);
    const work = { ...rest, ...job.start(agents, players, input) };
    if (!this.#team || !isShared) return doDurably(agents.context, work);
    const brief: Brief = { job: job.name, players: players.map(portable), input, concurrency: rest.concurrency };
    await shareDurably(agents.context, this.#team, brief, work);
  }

  /** With the policy versions among `players` loaded, and no others. */
  async readyFor(players: ResolvedAgent[]): Promise<ConnectedAgents> {
    const agents = await this.ready();
    const versions = players.flatMap(({ model, version }) =>
      model && version?.weights ? [{ model, ...version.weights }] : [],
    );
    await (await this.servers()).loadVersions(versions);
    return agents;
  }

  async ready(): Promise<ConnectedAgents> {
    for (const { own, id } of this.players) {
      if (own?.code) await this.#programs.load(own.code);
      if (own && id) await storeSources(this.context.workspace, id, own.sources);
    }
    const servers = await this.servers();
    this.#reasoners ??= this.#findReasoners();
    const reasoners = await this.#reasoners;
    const context = { ...this.context, signal: AbortSignal.any([this.context.signal, servers.crashed]) };
    const calling = { ...context, sampleTurns: async () => (await sampleDecisions(context.config)).map(trialOf) };
    const connect = ({ name, spec, model, version }: ResolvedAgent): Endpoint[] => {
      if (isRemote(spec)) return [new Endpoint(name, spec, calling)];
      if (spec.type !== 'checkpoint' || !model) return [];
      // A tool call would need a parser for the model's own syntax, and would constrain the answer no differently.
      const constrained = spec.answer_format === 'tool' ? 'schema' : spec.answer_format;
      const answer_format = reasoners.has(templateKey(model, spec)) ? 'text' : constrained;
      const local = { ...spec, type: 'compatible', answer_format, price: { input: 0, output: 0 } } as const;
      const recordedVersion = version?.recorded ? version.number : undefined;
      return servers
        .addressesOf(model, version?.weights?.name)
        .map((address) => new Endpoint(name, { ...local, ...address }, calling, recordedVersion));
    };
    const replicasOf = memoize(connect, { getCacheKey: ({ fingerprint }) => fingerprint });
    const editorOf = memoize(({ spec }: ResolvedAgent) => promptEditor('model' in spec ? spec : {}));
    // So that a missing key stops the work before any call is paid for.
    for (const player of this.players) replicasOf(player);
    return {
      context,
      replicasOf,
      agentFor: (player, gameNumber) => {
        const { name, spec, own } = player;
        const endpoint = replicasOf(player)[gameNumber % replicasOf(player).length];
        const edit = editorOf(player);
        if (own?.code && 'timeout_s' in spec) {
          const program = { ...this.#programs.of(own.code), options: spec.options ?? {}, timeout_s: spec.timeout_s };
          return { ...codeAgent(name, program, endpoint), edit };
        }
        if (endpoint) return { ...modelAgent(name, endpoint), edit };
        if (spec.type === 'human') throw new InputError(`"${name}" is a person, who can play only whole games`);
        return scriptedAgent(name, spec.type === 'scripted' ? spec.script : undefined);
      },
    };
  }

  /** The models that reason first. They get no schema, which would force the answer into their reasoning block. */
  async #findReasoners(): Promise<Set<string>> {
    const found = new Set<string>();
    for (const { name, spec, model } of this.players) {
      if (spec.type !== 'checkpoint' || !model || spec.answer_format === 'text') continue;
      // vLLM may have been told of another template, or to hold the schema back until the reasoning ends.
      const { vllm_args } = servingOf(this.context.config, spec);
      if (loadsItsOwnWay({ vllm_args }) || vllm_args.some((arg) => /^--reasoning.parser/.test(arg))) continue;
      if (!(await reasonsFirst(this.context, model, templateArgumentsIn(spec)))) continue;
      this.context.report.note(`${name} reasons before it answers, so its replies are not held to a schema.`);
      found.add(templateKey(model, spec));
    }
    return found;
  }

  async #disband(): Promise<void> {
    await this.#team?.[Symbol.asyncDispose]();
    this.#team = undefined;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#disband();
    this.#programs[Symbol.dispose]();
    await (await this.#servers?.catch(() => undefined))?.[Symbol.asyncDispose]();
  }
}
