import { randomInt } from 'node:crypto';
import { range } from 'es-toolkit';
import { z } from 'zod';
import { specOf } from '../agents/entrant.js';
import { builtInAgents } from '../agents/spec.js';
import { agentsIn } from '../arena/seating.js';
import { isWerewolf } from '../config/games.js';
import type { Config } from '../config/schema.js';
import { InputError, messageOf } from '../errors.js';
import { Random } from '../games/random.js';
import { werewolf } from '../games/werewolf/index.js';
import { BOARDS, seatCount, type WerewolfSettings, werewolfSettings } from '../games/werewolf/options.js';
import { WORDINGS } from '../games/werewolf/wording/index.js';
import { trainedModels } from '../models/ancestry.js';
import type { TrainedModel } from '../models/train.js';
import type { Limits } from '../runs/budget.js';
import { Desk, type Question, type SeatView } from '../runs/desks.js';
import { errorOf, INTERRUPTED, type RunStatus, readRun, readRuns, type StoredRun } from '../runs/history.js';
import { inputOf, newRunId, parseRequest, type Run } from '../runs/request.js';
import type { Workspace } from '../store/workspace.js';
import { isKey } from './keys.js';

const ENDED_TABLES_SHOWN = 5;
const RETRY_MS = 30_000;

/** What the command line gives a lobby. */
export interface Host {
  config: Config;
  /** For each table. */
  limits: Limits;
  carryOut(run: Run): Promise<unknown>;
  say(message: string): void;
}

export const tableRequest = z.strictObject({
  board: z.enum(Object.keys(BOARDS) as (keyof typeof BOARDS)[]),
  language: z.enum(['zh', 'en']),
  people: z.int().min(1),
  opponent: z.string().min(1),
});

export interface LobbyPage {
  boards: { board: string; seats: number }[];
  opponents: string[];
  defaults: { board: string; language: string };
  tables: {
    run_id: string;
    status: RunStatus;
    open: boolean;
    started_at: string;
    error?: string;
    /** Those at which a game is under way. */
    seats: { seat: number; key: string }[];
    games: string[];
  }[];
}

/** All that the holder of a seat's link is told. A run's error may name a seat's role, so it is not here. */
export interface SeatPage {
  view: SeatView | undefined;
  question: Question | undefined;
  status: 'playing' | 'paused' | 'closed';
  /** Once it is over. */
  game_id: string | undefined;
}

const isClosed = ({ status }: StoredRun): boolean => ['finished', 'cancelled', 'failed'].includes(status);

const seatsPeople = (workspace: Workspace, { id, workflow, config }: StoredRun): boolean =>
  Desk.ofRun(workspace, id).length > 0 ||
  (workflow === 'battle' && agentsIn(config.battle.seating).some((name) => specOf(config, name).type === 'human'));

/** Even a cancelled run can be resumed, so its roles stay secret until it has finished. */
export const hidesRoles = (workspace: Workspace, run: StoredRun): boolean =>
  run.status !== 'finished' && seatsPeople(workspace, run);

/** The games that have people in them. */
export class Lobby {
  readonly #playing = new Map<string, Promise<unknown>>();
  readonly #resumedAt = new Map<string, number>();
  readonly #desks = new Map<string, { runId: string; desk: Desk }>();

  constructor(
    private readonly workspace: Workspace,
    private readonly keyOf: (folder: string) => string,
    readonly host: Host,
  ) {}

  /** A key for each table that is open, or is being set up here. */
  hostKeys(): string[] {
    const { workspace } = this;
    const desksOpen = (id: string): boolean => Desk.ofRun(workspace, id).some(({ view }) => !view?.ending);
    const isOpen = (id: string): boolean => {
      const run = readRun(workspace, id);
      return !(run && isClosed(run)) && (this.#playing.has(id) || desksOpen(id));
    };
    const candidates = new Set([...this.#playing.keys(), ...Desk.runsWithAny(workspace)]);
    return [...candidates].filter(isOpen).map((id) => this.keyOf(workspace.path('runs', id)));
  }

  page(): LobbyPage {
    const { workspace } = this;
    const { board, language } = this.#game;
    const tables = readRuns(workspace)
      .filter((run) => seatsPeople(workspace, run))
      .reverse();
    return {
      boards: tableRequest.shape.board.options.map((board) => ({
        board,
        seats: seatCount({ ...this.#game, board }),
      })),
      opponents: this.#opponents(),
      defaults: { board: typeof board === 'string' ? board : (Object.keys(BOARDS)[0] as string), language },
      tables: [...tables.filter((run) => !isClosed(run)), ...tables.filter(isClosed).slice(0, ENDED_TABLES_SHOWN)].map(
        (run) => this.#tableOf(run),
      ),
    };
  }

  /** People are seated by number, so that not even the host can tell a role from who sits where. */
  openTable({ board, language, people, opponent }: z.infer<typeof tableRequest>): string {
    const { config, limits } = this.host;
    if (!this.#opponents().includes(opponent)) throw new InputError(`There is no opponent "${opponent}"`);
    const { wordings = [] } = this.workspace.manifest<TrainedModel>('models', opponent) ?? {};
    const terse =
      language === 'en' && (wordings.length > 0 ? wordings.includes('terse') : this.#game.style === 'terse');
    const game = werewolfSettings.parse({ ...this.#game, board, language, style: terse ? 'terse' : 'full' });
    if (people > seatCount(game)) throw new InputError(`${board} has only ${seatCount(game)} seats`);
    const places = range(seatCount(game)).map((index) => (index < people ? 'human' : opponent));
    const settings = {
      game,
      serving: config.serving,
      agents: { human: { type: 'human', via: 'browser' }, [opponent]: specOf(config, opponent) },
      battle: { games: 1, seating: { seats: new Random(randomInt(2 ** 47)).shuffled(places) } },
    };
    const run = parseRequest('battle', { config: settings, ...limits }, newRunId('table'));
    this.#play(run);
    return run.id;
  }

  seat(key: string): SeatPage | undefined {
    const { desk, runId = '' } = this.#find(key) ?? {};
    const run = readRun(this.workspace, runId);
    if (!desk || !run) return undefined;
    const { view, question } = desk;
    if (view?.via === 'browser' && !view.ending) this.#wake(run);
    return {
      view,
      question: isClosed(run) ? undefined : question,
      status: isClosed(run) ? 'closed' : run.status === 'running' ? 'playing' : 'paused',
      game_id: view?.ending && run.status === 'finished' ? desk.gameId : undefined,
    };
  }

  answer(key: string, { id, text }: { id: string; text: string }): SeatPage | undefined {
    const desk = this.#find(key)?.desk;
    if (desk && desk.question?.id !== id) throw new InputError('That question has already been answered.');
    desk?.answer({ id }, text);
    return this.seat(key);
  }

  async idle(): Promise<void> {
    await Promise.all(this.#playing.values());
  }

  #tableOf(run: StoredRun): LobbyPage['tables'][number] {
    const { id, status, started_at } = run;
    const desks = Desk.ofRun(this.workspace, id);
    const waiting = isClosed(run) ? [] : desks.filter(({ view }) => !view?.ending);
    return {
      run_id: id,
      status,
      open: !isClosed(run),
      started_at,
      error: errorOf(run),
      seats: waiting.map(({ seat, folder }) => ({ seat, key: this.keyOf(folder) })),
      games: status === 'finished' ? [...new Set(desks.map(({ gameId }) => gameId))] : [],
    };
  }

  /** The lobby opens tables of Werewolf. A config's battle seats people at any game. */
  get #game(): WerewolfSettings {
    const { game } = this.host.config;
    return isWerewolf(game) ? game : werewolfSettings.parse({});
  }

  #opponents(): string[] {
    const agents = Object.entries({ ...this.host.config.agents, ...builtInAgents(werewolf) }).filter(
      ([, { type }]) => type !== 'human',
    );
    const models = trainedModels(this.workspace).filter(({ wordings }) =>
      wordings.every((wording) => wording in WORDINGS),
    );
    return [...agents.map(([name]) => name), ...models.map(({ model }) => model)];
  }

  #find(key: string): { runId: string; desk: Desk } | undefined {
    for (const runId of this.#desks.has(key) ? [] : Desk.runsWithAny(this.workspace)) {
      const desk = Desk.ofRun(this.workspace, runId).find(({ folder }) => isKey(key, this.keyOf(folder)));
      if (desk) this.#desks.set(key, { runId, desk });
    }
    return this.#desks.get(key);
  }

  /** A game that only lost its process goes on when one of its people is back. Any other stop is for the host to mend. */
  #wake(run: StoredRun): void {
    const lostProcess =
      run.status === 'interrupted' || (run.outcome?.status === 'stopped' && run.outcome.error === INTERRUPTED);
    if (!lostProcess || this.#playing.has(run.id) || Date.now() - (this.#resumedAt.get(run.id) ?? 0) < RETRY_MS) return;
    this.#resumedAt.set(run.id, Date.now());
    this.#play(parseRequest(run.workflow, inputOf(run), run.id));
  }

  #play(run: Run): void {
    const played = this.host.carryOut(run).catch((error) => this.host.say(`${run.id}: ${messageOf(error)}`));
    this.#playing.set(
      run.id,
      played.finally(() => this.#playing.delete(run.id)),
    );
  }
}
