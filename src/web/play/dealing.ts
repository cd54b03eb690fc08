// A new table, from the form on the Play page.

import { randomInt } from 'node:crypto';
import { range, uniq } from 'es-toolkit';
import { z } from 'zod';
import { specOf } from '../../agents/resolve.js';
import { builtInAgents } from '../../agents/spec.js';
import { gameOfWording, gameSection, pluginOf, requireHook } from '../../config/plugins.js';
import { type Config, withPlugin } from '../../config/schema.js';
import { Random } from '../../games/random.js';
import { InputError } from '../../lib/errors.js';
import { trainedModels } from '../../models/ancestry.js';
import { readRuns } from '../../runs/history.js';
import { runThatTrained } from '../../runs/origins.js';
import { newRunId, parseRequest, type Run } from '../../runs/request.js';
import { type GameSection, settingsOf } from '../../settings/game.js';
import { asKnown, peopleIn } from '../../store/people.js';
import type { Workspace } from '../../store/workspace.js';
import { personName } from '../../studies/settings.js';
import type { Host } from './tables.js';

const LANGUAGES = ['en', 'zh'] as const;
const UNNAMED = 'human';

export const tableRequest = z.strictObject({
  board: z.string(),
  language: z.enum(LANGUAGES),
  /** A name may be left empty. */
  people: z.array(z.preprocess((name) => String(name).trim() || UNNAMED, personName)).min(1),
  opponent: z.string().min(1),
});

interface Opponent {
  name: string;
  /** The wordings that it was trained on. */
  wordings: string[];
  /** The host's, but a trained model plays as it did in its own run. */
  config: Config;
}

const seatCount = (game: GameSection): number => pluginOf(game).game.start(settingsOf(game), 0).seats.length;

/** The game of the host's config if its plug-in has a lobby, else the default game. */
const gameOf = ({ game }: Config): GameSection => (pluginOf(game).lobby ? game : gameSection.parse({}));

const lobbyOf = (config: Config) => requireHook(pluginOf(gameOf(config)), 'lobby', 'A table');

function opponentsOf(workspace: Workspace, given: Config): Opponent[] {
  const config = { ...given, game: gameOf(given) };
  const all = { ...config.agents, ...builtInAgents(pluginOf(config.game).game) };
  const agents = Object.keys(all).filter((name) => all[name]?.type !== 'human');
  const runs = readRuns(workspace);
  const models = trainedModels(workspace)
    .filter(({ model }) => workspace.manifest('models', model))
    .filter(({ wordings }) => wordings.every((wording) => gameOfWording(wording).name === config.game.name))
    .map((trained): Opponent => {
      const own = runThatTrained(workspace, trained, runs)?.config;
      const { game, sampling, serving } = own?.game.name === config.game.name ? own : config;
      const engine = config.serving.engine === 'auto' ? serving.engine : config.serving.engine;
      return {
        name: trained.model,
        wordings: trained.wordings,
        config: { ...config, game, sampling, serving: { ...config.serving, engine } },
      };
    });
  return [...agents.map((name) => ({ name, wordings: [], config })), ...models];
}

/** The form's choices. Each opponent has the board and the languages that suit it, the likeliest first. */
export function choicesOf(workspace: Workspace, { config }: Host) {
  const { boards, settingsFor, languagesFor } = lobbyOf(config);
  return {
    boards: boards.map((board) => ({
      board,
      seats: seatCount(settingsFor(gameOf(config), { board, language: 'en' }, [])),
    })),
    opponents: opponentsOf(workspace, config).map(({ name, wordings, config: { game } }) => ({
      name,
      board: typeof game.board === 'string' ? game.board : (boards[0] as string),
      languages: languagesFor(game, wordings),
    })),
  };
}

/** People are seated by number, so that not even the host can tell a role from who sits where. */
export async function deal(workspace: Workspace, host: Host, request: z.infer<typeof tableRequest>): Promise<Run> {
  const { board, language } = request;
  const { boards, settingsFor, languagesFor } = lobbyOf(host.config);
  const opponents = opponentsOf(workspace, host.config);
  const opponent = opponents.find(({ name }) => name === request.opponent);
  if (!opponent) throw new InputError(`There is no opponent "${request.opponent}"`);
  const { name, config, wordings } = opponent;
  if (!boards.includes(board)) throw new InputError(`There is no board "${board}"`);
  if (!languagesFor(config.game, wordings).includes(language))
    throw new InputError(`${name} cannot play in that language`);
  const game = settingsFor(config.game, { board, language }, wordings);
  if (request.people.length > seatCount(game)) throw new InputError(`${board} has only ${seatCount(game)} seats`);

  const known = await peopleIn(workspace);
  const people = request.people.map((typed) => asKnown(known, typed));
  const named = people.filter((person) => person !== UNNAMED);
  if (uniq(named.map((person) => person.toLowerCase())).length < named.length)
    throw new InputError('Someone is named twice');
  const taken = named.find((person) => opponents.some((each) => each.name === person));
  if (taken) throw new InputError(`"${taken}" is the name of an agent: choose another`);
  const places = range(seatCount(game)).map((index) => people[index] ?? name);
  const settings = {
    game,
    serving: config.serving,
    agents: {
      ...Object.fromEntries(people.map((person) => [person, { type: 'human', via: 'browser' }])),
      // Defined anew, a built-in agent would be rated as another of the same name.
      ...((wordings.length > 0 || config.agents[name]) && { [name]: specOf(withPlugin(config), name) }),
    },
    battle: { games: 1, seating: { seats: new Random(randomInt(2 ** 47)).shuffled(places) } },
  };
  return parseRequest('battle', { config: settings, ...host.limits }, newRunId('table'));
}
