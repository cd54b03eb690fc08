import { chunk, groupBy, uniqBy, zip } from 'es-toolkit';
import type { Endpoint } from '../agents/endpoint.js';
import { digest } from '../lib/digest.js';
import { InputError } from '../lib/errors.js';
import { doDurably } from '../stage/durable-work.js';
import { compact } from '../store/compaction.js';
import { AMONG_GAMES, turnId } from '../store/games.js';
import type { Row } from '../store/tables.js';
import type { LabelContext } from './context.js';
import { judgeSpeeches } from './judge.js';
import type { PlacedSpeech } from './speeches.js';
import { type Finding, mostUnverified } from './verdict.js';

/** Gives speeches their verdicts: from the cache, or else from the judge. */
export class Verification {
  #done = 0;
  #failed = 0;

  constructor(
    private readonly context: LabelContext,
    private readonly verifier: string,
    private readonly rubric: string,
    /** The judge's replicas. */
    private readonly judge: Endpoint[],
    /** How many speeches lack a verdict, and how many good ones there are in all. */
    private readonly total: number,
    private readonly speeches: number,
  ) {}

  async cover(speeches: PlacedSpeech[]): Promise<void> {
    const { verifier, judge, context } = this;
    const cached = await context.workspace.query<Row<'verdicts'>>(
      'FROM verdicts WHERE verifier = $verifier AND contradiction IS NOT NULL AND speech_key IN (SELECT unnest($keys))',
      { verifier, keys: speeches.map(({ key }) => key) },
    );
    const turnsOf = groupBy(speeches, ({ key }) => key);
    const verdictsFor = (
      speech_key: string,
      finding: Finding & Pick<Row<'verdicts'>, 'tokens' | 'dollars'>,
    ): Row<'verdicts'>[] =>
      (turnsOf[speech_key] ?? []).map(({ game_id, turn }) => ({ ...finding, game_id, turn, verifier, speech_key }));
    const known = new Map(cached.map((verdict) => [verdict.speech_key, verdict]));
    const distinct = uniqBy(speeches, ({ key }) => key);

    const fromCache = distinct.flatMap((speech) => {
      const finding = known.get(speech.key);
      return finding ? verdictsFor(speech.key, finding) : [];
    });
    this.#done += await this.#store(fromCache);
    context.report.progress('speeches', this.#done, this.total);

    // Groups are cut before cached speeches are left out, so a resumed run forms the same ones.
    const { batch_size, concurrency } = context.config.verification;
    const groups = chunk(distinct, batch_size).map((group) => group.filter(({ key }) => !known.has(key)));
    const items = groups
      .filter((group) => group.length > 0)
      .map((group, index) => {
        const keys = group.map(({ key }) => key);
        return { id: digest(verifier, keys), group, replica: judge[index % judge.length] as Endpoint };
      });
    await doDurably(context, {
      key: digest(verifier, Object.keys(turnsOf)),
      items,
      concurrency,
      work: async ({ group, replica }, tools) => {
        const judgements = await judgeSpeeches(replica, this.rubric, group, tools);
        const verdicts = zip(group, judgements).flatMap(([{ key }, judgement]) => {
          if ('finding' in judgement) return verdictsFor(key, { ...judgement.finding, ...judgement.cost });
          this.#fail(turnsOf[key] ?? [], judgement.problem);
          return [];
        });
        this.#done += verdicts.length;
        context.report.progress('speeches', this.#done, this.total);
        return verdicts;
      },
      rowsIn: ({ length }) => length,
      store: (verdicts) => this.#store(verdicts.flat()),
    });
  }

  /** Nothing is stored of a failure, so that a later run asks again. */
  #fail(turns: PlacedSpeech[], problem: string): void {
    this.#failed += turns.length;
    this.#done += turns.length;
    if (this.#failed > mostUnverified(this.speeches))
      throw new InputError(
        `The judge gave no verdict on ${this.#failed} of ${this.speeches} good speeches, and a dataset without them would be lopsided. ` +
          `Mend it, or choose another verification.judge. The last cause: ${problem}.`,
      );
    this.context.report.warn(`The speech ${turns[0]?.game_id}/${turns[0]?.turn} is unverified: ${problem}.`);
  }

  /** Stores the verdicts that are new, and returns how many were. */
  async #store(verdicts: Row<'verdicts'>[]): Promise<number> {
    const { verifier } = this;
    const { workspace } = this.context;
    await compact(workspace, 'verdicts');
    return workspace.exclusively('verdicts', async (scratch) => {
      const stored = await workspace.query<Row<'verdicts'>>(
        `SELECT game_id, turn FROM verdicts WHERE verifier = $verifier AND contradiction IS NOT NULL AND ${AMONG_GAMES}`,
        { verifier, games: [...new Set(verdicts.map(({ game_id }) => game_id))] },
      );
      const taken = new Set(stored.map(turnId));
      const fresh = verdicts.filter((verdict) => !taken.has(turnId(verdict)));
      if (fresh.length === 0) return 0;
      const part = { rows: { verdicts: fresh }, manifest: { verifier } };
      await workspace.publish('verdicts', digest(verifier, fresh), part, scratch);
      return fresh.length;
    });
  }
}
