import { RunStopped } from '../lib/errors.js';
import { onThisMachine } from '../models/resolve.js';
import type { StageContext } from '../stage/context.js';
import type { Help } from '../stage/crew.js';
import { Performer } from '../stage/performer.js';
import { performShard, readBrief } from '../stage/shared-work.js';
import type { AgentJob } from './connections.js';
import { AgentConnections } from './connections.js';
import { type AgentTerms, type Brief, onThisWorker } from './portable.js';
import type { ArenaConfig } from './settings.js';

// biome-ignore lint/suspicious/noExplicitAny: a job's own types are known only to it and its lead
export type AnyJob = AgentJob<any, any, any>;

/** Connects this worker to another's agents. Its models stay loaded for all the shards that it then takes. */
export async function helpWithAgents(
  context: StageContext<ArenaConfig>,
  terms: AgentTerms,
  jobs: AnyJob[],
): Promise<Help | undefined> {
  const players = terms.players.map(onThisWorker);
  for (const player of players) player.model &&= await onThisMachine(context, player.model);
  const connections = new AgentConnections(context, players);
  if ((await connections.device()) !== terms.device) return undefined;
  if ((await connections.arithmetic()) !== terms.arithmetic)
    throw new RunStopped(
      'It would serve a model in another precision than the lead, since only one of them has its base.',
    );
  const start = async (folder: string) => {
    const { job, input, concurrency, players } = readBrief<Brief>(folder);
    const own = players.map(onThisWorker);
    const agents = await connections.readyFor(own);
    const work = (jobs.find(({ name }) => name === job) as AnyJob).start(agents, own, input);
    return { served: agents.context, performer: new Performer(work, concurrency, folder) };
  };
  await connections.ready().catch(async (error) => {
    await connections[Symbol.asyncDispose]();
    throw error;
  });
  // A stage does one piece of work at a time.
  let current: { folder: string; started: ReturnType<typeof start> } | undefined;
  return {
    async take(ticket, tools) {
      if (current?.folder !== ticket.folder) current = { folder: ticket.folder, started: start(ticket.folder) };
      const { served, performer } = await current.started;
      await performShard(served, performer, ticket, tools);
    },
    [Symbol.asyncDispose]: () => connections[Symbol.asyncDispose](),
  };
}
