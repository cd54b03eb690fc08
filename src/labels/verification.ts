import { chunk, groupBy, pick, uniqBy } from 'es-toolkit';
import type { ResolvedAgent } from '../agents/resolve.js';
import type { AgentConnections } from '../arena/connections.js';
import { digest } from '../lib/digest.js';
import { InputError } from '../lib/errors.js';
import type { Row } from '../store/tables.js';
import type { LabelContext } from './context.js';
import { judgeGroups, storeVerdicts, verdictsOn } from './judge-groups.js';
import type { PlacedSpeech } from './speeches.js';
import { mostUnverified } from './verdict.js';

/** Gives speeches their verdicts: from the cache, or else from the judge. */
export class Verification {
  #done = 0;
  #failed = 0;

  constructor(
    private readonly context: LabelContext,
    private readonly verifier: string,
    private readonly rubric: string,
    private readonly connections: AgentConnections,
    private readonly judge: ResolvedAgent,
    /** How many speeches lack a verdict, and how many good ones there are in all. */
    private readonly total: number,
    private readonly speeches: number,
  ) {}

  async cover(speeches: PlacedSpeech[]): Promise<void> {
    const { verifier, rubric, context } = this;
    const cached = await context.workspace.query<Row<'verdicts'>>(
      'FROM verdicts WHERE verifier = $verifier AND contradiction IS NOT NULL AND speech_key IN (SELECT unnest($keys))',
      { verifier, keys: speeches.map(({ key }) => key) },
    );
    const turnsOf = groupBy(speeches, ({ key }) => key);
    const known = new Map(cached.map((verdict) => [verdict.speech_key, verdict]));
    const distinct = uniqBy(speeches, ({ key }) => key);

    const fromCache = distinct.flatMap((speech) => {
      const finding = known.get(speech.key);
      return finding ? verdictsOn(turnsOf[speech.key] ?? [], verifier, finding) : [];
    });
    this.#done += await storeVerdicts(context.workspace, verifier, fromCache);
    context.report.progress('speeches', this.#done, this.total);

    // Groups are cut before cached speeches are left out, so a resumed run forms the same ones.
    const { batch_size, concurrency } = context.config.verification;
    const groups = chunk(distinct, batch_size).map((group) => group.filter(({ key }) => !known.has(key)));
    const items = groups
      .filter((group) => group.length > 0)
      .map((group, number) => {
        const keys = group.map(({ key }) => key);
        const turns = keys.map((key) => (turnsOf[key] ?? []).map((each) => pick(each, ['game_id', 'turn', 'key'])));
        return { id: digest(verifier, keys), number, group, turns };
      });
    await this.connections.share(judgeGroups, {
      key: digest(verifier, Object.keys(turnsOf)),
      players: [this.judge],
      input: { verifier, rubric },
      items,
      concurrency,
      onDone: ({ turns }, { problems = {} }) => {
        for (const [key, problem] of Object.entries(problems)) this.#fail(turnsOf[key] ?? [], problem);
        this.#done += turns.flat().length;
        context.report.progress('speeches', this.#done, this.total);
      },
    });
  }

  /** Nothing is stored of a failure, so that a later run asks again. */
  #fail(turns: PlacedSpeech[], problem: string): void {
    this.#failed += turns.length;

    if (this.#failed > mostUnverified(this.speeches))
      throw new InputError(
        `The judge gave no verdict on ${this.#failed} of ${this.speeches} good speeches, and a dataset without them would be lopsided. ` +
          `Mend it, or choose another verification.judge. The last cause: ${problem}.`,
      );
    this.context.report.warn(`The speech ${turns[0]?.game_id}/${turns[0]?.turn} is unverified: ${problem}.`);
  }
}
