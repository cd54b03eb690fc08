import { randomInt } from 'node:crypto';
import { range } from 'es-toolkit';
import { z } from 'zod';
import { specOf } from '../agents/resolve.js';
import { type Question, SeatMailbox, type SeatView } from '../agents/seat-mailbox.js';
import { builtInAgents } from '../agents/spec.js';
import { agentsIn } from '../arena/seating.js';
import { gameOfWording, gameSection, pluginOf, requireHook } from '../config/plugins.js';
import { type Config, withPlugin } from '../config/schema.js';
import { Random } from '../games/random.js';
import { InputError, messageOf } from '../lib/errors.js';
import { type TrainedModel, trainedModels } from '../models/ancestry.js';
import type { GamePlugin } from '../plugins/plugin.js';
import { errorOf, INTERRUPTED, isLive, type RunStatus, readRun, readRuns, type StoredRun } from '../runs/history.js';
import { inputOf, newRunId, parseRequest, type Run } from '../runs/request.js';
import { type GameSection, settingsOf } from '../settings/game.js';
import type { Limits } from '../stage/budget.js';
import type { Workspace } from '../store/workspace.js';
import { isKey } from './keys.js';

const ENDED_TABLES_SHOWN = 5;
const RETRY_MS = 30_000;

/** What the command line gives a lobby. */
export interface Host {
  config: Config;
  /** For each table. */
  limits: Limits;
  execute(run: Run): Promise<unknown>;
  say(message: string): void;
}

export const tableRequest = z.strictObject({
  board: z.string(),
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

const seatCount = (game: GameSection): number => pluginOf(game).game.start(settingsOf(game), 0).seats.length;

const isClosed = ({ status }: StoredRun): boolean => ['finished', 'cancelled', 'failed'].includes(status);

const seatsPeople = (workspace: Workspace, { id, workflow, config }: StoredRun): boolean =>
  SeatMailbox.ofRun(workspace, id).length > 0 ||
  (workflow === 'battle' &&
    agentsIn(config.battle.seating).some((name) => name === 'human' || config.agents[name]?.type === 'human'));

/** Even a cancelled run can be resumed, so its roles stay secret until it has finished. */
export const hidesRoles = (workspace: Workspace, run: StoredRun): boolean =>
  run.status !== 'finished' && seatsPeople(workspace, run);

/** The games that have people in them. */
export class Lobby {
  readonly #playing = new Map<string, Promise<unknown>>();
  readonly #resumedAt = new Map<string, number>();
  readonly #mailboxes = new Map<string, { runId: string; mailbox: SeatMailbox }>();

  constructor(
    private readonly workspace: Workspace,
    private readonly keyOf: (folder: string) => string,
    readonly host: Host,
  ) {}

  /** A key for each table that is open, or is being set up here. */
  hostKeys(): string[] {
    const { workspace } = this;
    const hasOpenSeat = (id: string): boolean => SeatMailbox.ofRun(workspace, id).some(({ view }) => !view?.ending);
    const isOpen = (id: string): boolean => {
      const run = readRun(workspace, id);
      return !(run && isClosed(run)) && (this.#playing.has(id) || hasOpenSeat(id));
    };
    const candidates = new Set([...this.#playing.keys(), ...SeatMailbox.runsWithAny(workspace)]);
    return [...candidates].filter(isOpen).map((id) => this.keyOf(workspace.path('runs', id)));
  }

  page(): LobbyPage {
    const { workspace } = this;
    const { board, language } = this.#game;
    const { boards } = this.#lobby;
    const tables = readRuns(workspace)
      .filter((run) => seatsPeople(workspace, run))
      .reverse();
    const shown = [...tables.filter((run) => !isClosed(run)), ...tables.filter(isClosed).slice(0, ENDED_TABLES_SHOWN)];
    return {
      boards: boards.map((board) => ({
        board,
        seats: seatCount(this.#lobby.settingsFor(this.#game, { board, language: String(language) }, [])),
      })),
      opponents: this.#opponents(),
      defaults: { board: typeof board === 'string' ? board : (boards[0] as string), language: String(language) },
      tables: shown.map((run) => this.#tableOf(run)),
    };
  }

  /** People are seated by number, so that not even the host can tell a role from who sits where. */
  openTable({ board, language, people, opponent }: z.infer<typeof tableRequest>): string {
    const { config, limits } = this.host;
    if (!this.#opponents().includes(opponent)) throw new InputError(`There is no opponent "${opponent}"`);
    const { wordings = [] } = this.workspace.manifest<TrainedModel>('models', opponent) ?? {};
    if (!this.#lobby.boards.includes(board)) throw new InputError(`There is no board "${board}"`);
    const game = this.#lobby.settingsFor(this.#game, { board, language }, wordings);
    if (people > seatCount(game)) throw new InputError(`${board} has only ${seatCount(game)} seats`);
    const places = range(seatCount(game)).map((index) => (index < people ? 'human' : opponent));
    const settings = {
      game,
      serving: config.serving,
      agents: { human: { type: 'human', via: 'browser' }, [opponent]: specOf(withPlugin(config), opponent) },
      battle: { games: 1, seating: { seats: new Random(randomInt(2 ** 47)).shuffled(places) } },
    };
    const run = parseRequest('battle', { config: settings, ...limits }, newRunId('table'));
    this.#play(run);
    return run.id;
  }

  seat(key: string): SeatPage | undefined {
    const { mailbox, runId = '' } = this.#find(key) ?? {};
    const run = readRun(this.workspace, runId);
    if (!mailbox || !run) return undefined;
    const { view, question } = mailbox;
    if (view?.via === 'browser' && !view.ending) this.#resumeIfInterrupted(run);
    return {
      view,
      question: isClosed(run) ? undefined : question,
      status: isClosed(run) ? 'closed' : isLive(run.status) ? 'playing' : 'paused',
      game_id: view?.ending && run.status === 'finished' ? mailbox.gameId : undefined,
    };
  }

  answer(key: string, { id, text }: { id: string; text: string }): SeatPage | undefined {
    const mailbox = this.#find(key)?.mailbox;
    if (mailbox && mailbox.question?.id !== id) throw new InputError('That question has already been answered.');
    mailbox?.answer({ id }, text);
    return this.seat(key);
  }

  async idle(): Promise<void> {
    await Promise.all(this.#playing.values());
  }

  #tableOf(run: StoredRun): LobbyPage['tables'][number] {
    const { id, status, started_at } = run;
    const mailboxes = SeatMailbox.ofRun(this.workspace, id);
    const waiting = isClosed(run) ? [] : mailboxes.filter(({ view }) => !view?.ending);
    return {
      run_id: id,
      status,
      open: !isClosed(run),
      started_at,
      error: errorOf(run),
      seats: waiting.map(({ seat, folder }) => ({ seat, key: this.keyOf(folder) })),
      games: status === 'finished' ? [...new Set(mailboxes.map(({ gameId }) => gameId))] : [],
    };
  }

  /** The game of the host's config if its plug-in has a lobby, else the default game. */
  get #game(): GameSection {
    const { game } = this.host.config;
    return pluginOf(game).lobby ? game : gameSection.parse({});
  }

  get #lobby(): NonNullable<GamePlugin['lobby']> {
    return requireHook(pluginOf(this.#game), 'lobby', 'A table');
  }

  #opponents(): string[] {
    const all = { ...this.host.config.agents, ...builtInAgents(pluginOf(this.#game).game) };
    const agents = Object.keys(all).filter((name) => all[name]?.type !== 'human');
    const models = trainedModels(this.workspace).filter(({ wordings }) =>
      wordings.every((wording) => gameOfWording(wording).name === this.#game.name),
    );
    return [...agents, ...models.map(({ model }) => model)];
  }

  #find(key: string): { runId: string; mailbox: SeatMailbox } | undefined {
    for (const runId of this.#mailboxes.has(key) ? [] : SeatMailbox.runsWithAny(this.workspace)) {
      const mailbox = SeatMailbox.ofRun(this.workspace, runId).find(({ folder }) => isKey(key, this.keyOf(folder)));
      if (mailbox) this.#mailboxes.set(key, { runId, mailbox });
    }
    return this.#mailboxes.get(key);
  }

  /** Resumes an interrupted game when one of its players returns. The host must resume a run that stopped otherwise. */
  #resumeIfInterrupted(run: StoredRun): void {
    const interrupted =
      run.status === 'interrupted' || (run.outcome?.status === 'stopped' && run.outcome.error === INTERRUPTED);
    if (!interrupted || this.#playing.has(run.id) || Date.now() - (this.#resumedAt.get(run.id) ?? 0) < RETRY_MS) return;
    this.#resumedAt.set(run.id, Date.now());
    this.#play(parseRequest(run.workflow, inputOf(run), run.id));
  }

  #play(run: Run): void {
    const played = this.host
      .execute(run)
      .catch((error) => this.host.say(`${run.id}: ${messageOf(error)}`))
      .finally(() => this.#playing.delete(run.id));
    this.#playing.set(run.id, played);
  }
}
