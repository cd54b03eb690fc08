import { union, without } from 'es-toolkit';
import { resolveAgent } from '../agents/resolve.js';
import { InputError } from '../lib/errors.js';
import { ownModels } from '../settings/own-models.js';
import { AMONG_GAMES } from '../store/games.js';
import { IS_PERSON, PEOPLE } from '../store/people.js';
import { withoutTranslations } from '../store/records.js';
import { type GameFilter, ownGames } from '../store/selection.js';
import type { Workspace } from '../store/workspace.js';
import { type LabelContext, ruleSetOf } from './context.js';

/** Which labelled turns may become rows. No `agents` means every agent. */
export interface TurnChoice {
  rule_set: string;
  variant: string;
  untrained: string[];
  agents: string[];
  games: string[];
}

/** SQL for the turns of a `TurnChoice` that its rules label, once for each verdict, good or bad, that they got. */
export const CHOSEN_TURNS = `
  (SELECT DISTINCT game_id, turn, good FROM labels
   WHERE rule_set = $rule_set AND variant = $variant AND NOT list_contains($untrained, rule) AND ${AMONG_GAMES})
  JOIN turns USING (game_id, turn) JOIN seats USING (game_id, seat)
  WHERE (len($agents) = 0 OR (list_contains($agents, agent) AND stand_in IS NULL))`;

/** `labelledAs` is the variant that the labelling stage gave, which this worker's environment might not give again. */
export async function chooseTurns(context: LabelContext, filter: GameFilter, labelledAs?: string): Promise<TurnChoice> {
  const { config, workspace } = context;
  const own = await ownGames(context, filter);
  const agents = await withPeople(workspace, await learners(context), own);
  // A game and its translation count once, unless both languages are asked for.
  const { languages } = config.sft_dataset;
  const games =
    (languages?.length ?? 0) > 1
      ? own
      : await withoutTranslations(workspace, own, languages?.[0] ?? String(config.game.language));
  await requireSeated(workspace, agents, games);
  const { name, untrained, variant } = ruleSetOf(config);
  return {
    rule_set: name,
    variant: labelledAs ?? (await variant?.(context, agents)) ?? '',
    untrained,
    agents,
    games,
  };
}

/** The agents whose turns are learnt from, as stored games name them. */
export async function learners(context: LabelContext): Promise<string[]> {
  const { kto_dataset, use } = context.config;
  const own = ownModels(use);
  const named = kto_dataset.agents ?? (own.get('champion') && kto_dataset.source === 'battles' ? ['champion'] : []);
  return storedNames(context, named);
}

export async function storedNames(context: LabelContext, named: string[]): Promise<string[]> {
  const own = ownModels(context.config.use);
  const agents: string[] = [];
  for (const name of named) agents.push(own.get(name) ? (await resolveAgent(context, name)).name : name);
  return agents.sort();
}

/** With `people` replaced by those who played in some games, unless an agent there has that name. */
export async function withPeople(workspace: Workspace, agents: string[], games: string[]): Promise<string[]> {
  if (!agents.includes(PEOPLE)) return agents;
  const people = await workspace.values(
    `SELECT DISTINCT agent FROM seats WHERE ${AMONG_GAMES} AND (${IS_PERSON} OR agent = '${PEOPLE}')`,
    { games },
  );
  if (people.length === 0) throw new InputError(`No person played in the ${games.length} chosen games`);
  return union(without(agents, PEOPLE), people).sort();
}

export async function requireSeated(workspace: Workspace, agents: string[], games: string[]): Promise<void> {
  if (agents.length === 0) return;
  const seated = await workspace.values(`SELECT DISTINCT agent FROM seats WHERE ${AMONG_GAMES} ORDER BY 1`, { games });
  const absent = agents.find((agent) => !seated.includes(agent));
  if (absent)
    throw new InputError(
      `"${absent}" played in none of the ${games.length} chosen games. Their agents: ${seated.join(', ')}`,
    );
}
