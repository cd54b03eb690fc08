import { sumBy } from 'es-toolkit';
import { type ResolvedAgent, resolveForTest } from '../../../agents/resolve.js';
import { describeFallbacks, isMostlyFallbacks } from '../../../arena/fallbacks.js';
import { warnOfOtherWording } from '../../../arena/other-wording.js';
import { resolveRivals } from '../../../evaluation/deals.js';
import { type OfflineTest, storeReport } from '../../../evaluation/report.js';
import type { EvaluationContext } from '../../../evaluation/settings.js';
import { InputError } from '../../../lib/errors.js';
import { type Count, compare, pooled } from '../../../lib/intervals.js';
import { recordsTrainedOn } from '../../../models/ancestry.js';
import { AMONG_GAMES, type GameOutline, readGames, storeBatch } from '../../../store/games.js';
import { recordNames, withoutTranslations } from '../../../store/records.js';
import { type GameFilter, selectGames } from '../../../store/selection.js';
import type { Move } from '../game/events.js';
import type { WerewolfSettings } from '../game/options.js';
import { answerOffline, type OfflineAnswer, villageBallots } from './offline-answers.js';

/** With no baseline, the people who played are the baseline. */
const PEOPLE = 'expert';

/** `wolves` is null for an unusable guess, and missing where a person recorded none. */
type Answer = Pick<OfflineAnswer, 'turn' | 'vote' | 'fallback'> & { wolves?: number[] | null };

interface Truth {
  wolves: number[];
  /** Every seat but the voter's own. */
  others: number[];
}

type Metric = (answer: Answer, truth: Truth) => Count;

const METRICS: Record<string, Metric> = {
  offline_vote_accuracy: ({ vote }, { wolves }) => [Number(wolves.includes(vote ?? 0)), 1],
  offline_abstentions: ({ vote, fallback }) => [Number(vote === null && !fallback), 1],
  offline_side_accuracy: ({ wolves: named }, { wolves, others }) =>
    named === undefined
      ? [0, 0]
      : [others.filter((seat) => named?.includes(seat) === wolves.includes(seat)).length, others.length],
  offline_wolf_f1: ({ wolves: named }, { wolves, others }) => {
    if (named === undefined) return [0, 0];
    const accused = others.filter((seat) => named?.includes(seat));
    return [2 * accused.filter((seat) => wolves.includes(seat)).length, accused.length + wolves.length];
  },
  offline_fallback_rate: ({ wolves: named, fallback }) =>
    named === undefined ? [0, 0] : [Number(fallback) + Number(named === null), 2],
};

/** The paper's offline test: from one seat's view of a human game, vote, and name every player's role. */
export async function testOffline(
  context: EvaluationContext,
  { candidate, baseline }: { candidate: string; baseline?: string },
  filter: GameFilter = {},
): Promise<OfflineTest> {
  const { workspace, report } = context;
  const players = baseline
    ? await resolveRivals(context, candidate, baseline)
    : [await resolveForTest(context, candidate)];
  const gameIds = await unseenHumanGames(context, players, filter);
  warnOfOtherWording(context, players);
  const games: GameOutline[] = [];
  for await (const some of readGames(workspace, gameIds)) games.push(...some);
  const answered: Record<string, Answer[]>[] = [];
  for (const player of players) {
    const answers = await answerOffline(context, player, games);
    requireOwnAnswers(player.name, Object.values(answers).flat());
    answered.push(answers);
  }

  const total = (game: GameOutline, answers: Record<string, Answer[]> | undefined, count: Metric): Count => {
    const wolves = game.seats.filter(({ role }) => role === 'werewolf').map(({ seat }) => seat);
    const recorded = villageBallots(game).map(({ turn, target, move }) => ({
      turn,
      vote: target,
      fallback: false,
      wolves: (JSON.parse(move) as Move).suspects,
    }));
    const counts = (answers?.[game.game.game_id] ?? recorded).map((answer) => {
      const others = game.seats.map(({ seat }) => seat).filter((seat) => seat !== game.turns[answer.turn - 1]?.seat);
      return count(answer, { wolves, others });
    });
    return pooled(counts);
  };
  const metrics = Object.entries(METRICS).map(([metric, count]) => ({
    metric,
    ...compare(
      games.map((game) => ({ candidate: total(game, answered[0], count), baseline: total(game, answered[1], count) })),
    ),
  }));
  const [name = '', other = PEOPLE] = players.map((player) => player.name);
  const result = { candidate: name, baseline: other, batch: await storeBatch(workspace, gameIds), metrics };
  await storeReport(context, result);
  const ballots = sumBy(games, (game) => villageBallots(game).length);
  report.note(`${name} was tested on ${ballots} ballots of ${games.length} human games: ${result.batch}`);
  return { ...result, games: games.length, ballots };
}

function requireOwnAnswers(agent: string, answers: OfflineAnswer[]): void {
  const unusable = answers.flatMap(({ fallback, vote_response, wolves, roles_response }) => [
    ...(fallback ? [vote_response] : []),
    ...(wolves ? [] : [roles_response]),
  ]);
  const example = unusable.find(Boolean) ?? null;
  const cause = example ? 'an answer that could not be used' : 'a request that was not answered';
  const tally = { agent, turns: 2 * answers.length, fallbacks: unusable.length, cause, example };
  if (isMostlyFallbacks(tally)) throw new InputError(describeFallbacks(tally));
}

async function unseenHumanGames(
  { workspace, config, report }: EvaluationContext,
  players: ResolvedAgent[],
  filter: GameFilter,
): Promise<string[]> {
  const { language } = config.game as WerewolfSettings;
  const recorded = await workspace.values(
    `SELECT game_id FROM games WHERE ${AMONG_GAMES} AND source = 'expert' AND language = $language ORDER BY game_id`,
    { games: await selectGames(workspace, filter), language },
  );
  const human = await withoutTranslations(workspace, recorded);
  if (human.length === 0)
    throw new InputError(
      `The offline test needs expert records in game.language, ${language}: give --records, or import some`,
    );
  const seen = new Set<string>();
  for (const { name, spec, model } of players) {
    const records = model && (await recordsTrainedOn(workspace, model));
    for (const record of records ?? []) seen.add(record);
    if (!records && 'model' in spec)
      report.warn(`makto did not train ${name}, so it cannot tell which of these games it has seen.`);
  }
  const nameOf = await recordNames(workspace);
  const unseen = human.filter((id) => !seen.has(nameOf(id)));
  if (unseen.length === 0)
    throw new InputError(
      `All ${human.length} human games were trained on. Raise sft_dataset.held_out, or give other --records`,
    );
  if (unseen.length < human.length)
    report.note(`${human.length - unseen.length} human games were trained on, and are left out.`);
  return unseen;
}
