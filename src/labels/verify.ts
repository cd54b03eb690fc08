import { existsSync, writeFileSync } from 'node:fs';
import { groupBy, mapValues, sum, sumBy, uniqBy } from 'es-toolkit';
import pMap from 'p-map';
import { type ResolvedAgent, resolveAgent } from '../agents/resolve.js';
import { AgentConnections } from '../arena/connections.js';
import { digest } from '../lib/digest.js';
import { textSource } from '../settings/own-text.js';
import type { Cost } from '../stage/budget.js';
import { totalCost } from '../stage/budget.js';
import { withLock } from '../stage/context.js';
import type { GameFilter } from '../store/selection.js';
import { SHARDS_AT_ONCE, type Shard, shardsOf } from '../store/shards.js';
import { storeSources } from '../store/sources.js';
import { chooseTurns, type TurnChoice } from './chosen-turns.js';
import { type LabelContext, ruleSetOf, type SpeechChecks, speechChecksOf } from './context.js';
import { factCheckSpeeches } from './fact-checking.js';
import { asJudge } from './judge.js';
import { GOOD_SPEECHES, readGoodSpeeches } from './speeches.js';
import { NO_VERIFIER, OUTCOME } from './verdict.js';
import { Verification } from './verification.js';

/** The name under which verdicts are cached. It changes with the rubric and the judge. */
export async function resolveVerifier(
  context: LabelContext,
  { rubric, factCheck }: SpeechChecks,
): Promise<{ verifier: string; judge?: ResolvedAgent }> {
  const reference = context.config.verification.judge;
  if (reference === null) return { verifier: `fact-check-${factCheck?.version}` };
  const player = await resolveAgent(context, reference);
  const judge = { ...player, spec: asJudge(player.spec) };
  return { verifier: `judge-${digest(rubric, judge.fingerprint)}`, judge };
}

/** How many of the chosen good speeches a verifier has `accepted`, `rejected` and left `unverified`. */
export async function countOutcomes(
  { workspace, config }: LabelContext,
  choice: TurnChoice,
  verifier: string,
): Promise<Record<string, number>> {
  const countIn = ({ games, store }: Shard) =>
    store.query<{ outcome: string; n: number }>(
      `SELECT ${OUTCOME} AS outcome, count(*) AS n
       FROM (SELECT game_id, turn FROM ${GOOD_SPEECHES}) LEFT JOIN (FROM verdicts WHERE verifier = $verifier) USING (game_id, turn) GROUP BY ALL`,
      { ...choice, games, verifier, reject_on: config.verification.reject_on },
    );
  const rows = await pMap(await shardsOf(workspace, choice.games), countIn, { concurrency: SHARDS_AT_ONCE });
  const byOutcome = groupBy(rows.flat(), ({ outcome }) => outcome);
  return mapValues(byOutcome, (counts) => sumBy(counts, ({ n }) => n));
}

/** A speech that was made twice was judged once. */
async function costOfVerdicts({ workspace }: LabelContext, choice: TurnChoice, verifier: string): Promise<Cost> {
  const costIn = ({ games, store }: Shard) =>
    store.query<Cost & { speech_key: string }>(
      `SELECT speech_key, tokens, dollars FROM verdicts SEMI JOIN (SELECT game_id, turn FROM ${GOOD_SPEECHES}) USING (game_id, turn)
       WHERE verifier = $verifier AND tokens IS NOT NULL ORDER BY speech_key`,
      { ...choice, games, verifier },
    );
  const rows = await pMap(await shardsOf(workspace, choice.games), costIn, { concurrency: SHARDS_AT_ONCE });
  return totalCost(uniqBy(rows.flat(), ({ speech_key }) => speech_key));
}

/** Gives each good speech of the chosen agents a verdict, unless it has one from this verifier. */
export async function verify(context: LabelContext, filter: GameFilter = {}, variant?: string) {
  const { workspace, report, config } = context;
  const checks = speechChecksOf(config);
  if (!checks) {
    const { name, verified } = ruleSetOf(config);
    report.note(
      verified
        ? `No speech is verified, since ${config.game.name} has no rubric. To give one, set verification.rubric.`
        : `The ${name} rules judge a speech by its result alone, so none is verified.`,
    );
    return { verifier: NO_VERIFIER, method: 'none', speeches: 0, accepted: 0, rejected: 0, unverified: 0 };
  }
  const choice = await chooseTurns(context, filter, variant);
  const { verifier, judge } = await resolveVerifier(context, checks);
  const method = judge ? 'judge' : 'fact_check';
  const count = () => countOutcomes(context, choice, verifier);

  if (judge) {
    await storeSources(workspace, verifier, textSource('verification.rubric', config.verification.rubric));
    // A resumed run does not ask again about its unverified speeches, or its dataset could differ from the one it trained on.
    const asked = workspace.path('tmp', `verified-${digest(context.sweepId ?? context.runId, verifier, choice)}`);
    // One at a time for each judge, since runs on different games may still share speeches.
    await withLock(context, verifier, async () => {
      const counts = await count();
      const { unverified: pending } = counts;
      if (!pending || existsSync(asked)) return;
      await using connections = new AgentConnections(context, [judge]);

      const verification = new Verification(
        context,
        verifier,
        checks.rubric,
        connections,
        judge,
        pending,
        sum(Object.values(counts)),
      );
      for (const shard of await shardsOf(workspace, choice.games))
        await verification.cover(await readGoodSpeeches(shard, choice));
      writeFileSync(asked, '');
    });
    report.cost(digest(verifier, choice), await costOfVerdicts(context, choice, verifier));
  } else if (checks.factCheck) await factCheckSpeeches(context, choice, verifier, checks.factCheck);

  const { accepted = 0, rejected = 0, unverified = 0 } = await count();
  const speeches = accepted + rejected + unverified;
  const by = judge ? `the judge "${judge.name}"` : 'the rule-based fact check (no judge is configured)';
  report.note(
    `${speeches} good speeches checked by ${by}: ${accepted} accepted, ${rejected} rejected, ${unverified} unverified.`,
  );
  return { verifier, method, speeches, accepted, rejected, unverified };
}
