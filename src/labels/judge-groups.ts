import { uniqBy, zip } from 'es-toolkit';
import type { Endpoint } from '../agents/endpoint.js';
import type { ResolvedAgent } from '../agents/resolve.js';
import type { AgentJob } from '../arena/connections.js';
import { digest } from '../lib/digest.js';
import { compact } from '../store/compaction.js';
import { AMONG_GAMES, turnId } from '../store/games.js';
import type { Row } from '../store/tables.js';
import type { Workspace } from '../store/workspace.js';
import { judgeSpeeches } from './judge.js';
import type { PlacedSpeech } from './speeches.js';
import type { Finding } from './verdict.js';

type Place = Pick<PlacedSpeech, 'game_id' | 'turn' | 'key'>;

/** Speeches that the judge is asked about at once. */
interface Group {
  id: string;
  number: number;
  group: PlacedSpeech[];
  /** For each speech, the turns at which it was made. */
  turns: Place[][];
}

export const verdictsOn = (
  turns: Place[],
  verifier: string,
  finding: Finding & Pick<Row<'verdicts'>, 'tokens' | 'dollars'>,
): Row<'verdicts'>[] =>
  turns.map(({ game_id, turn, key }) => ({ ...finding, game_id, turn, verifier, speech_key: key }));

export const judgeGroups: AgentJob<{ verifier: string; rubric: string }, Group, Row<'verdicts'>[]> = {
  name: 'verdicts',
  start: ({ context, replicasOf }, [judge], { verifier, rubric }) => ({
    async work({ number, group, turns }, tools) {
      const replicas = replicasOf(judge as ResolvedAgent);
      const judgements = await judgeSpeeches(replicas[number % replicas.length] as Endpoint, rubric, group, tools);
      const problems: Record<string, string> = {};
      const result = zip(group, turns, judgements).flatMap(([{ key }, places, judgement]) => {
        if ('finding' in judgement) return verdictsOn(places, verifier, { ...judgement.finding, ...judgement.cost });
        problems[key] = judgement.problem;
        return [];
      });
      return { result, problems };
    },
    rowsIn: ({ length }) => length,
    store: (verdicts) => storeVerdicts(context.workspace, verifier, verdicts.flat()),
  }),
};

/** Stores the verdicts that are new, and returns how many were. */
export async function storeVerdicts(
  workspace: Workspace,
  verifier: string,
  verdicts: Row<'verdicts'>[],
): Promise<number> {
  await compact(workspace, 'verdicts');
  return workspace.exclusively('verdicts', async (scratch) => {
    const stored = await workspace.query<Row<'verdicts'>>(
      `SELECT game_id, turn FROM verdicts WHERE verifier = $verifier AND contradiction IS NOT NULL AND ${AMONG_GAMES}`,
      { verifier, games: [...new Set(verdicts.map(({ game_id }) => game_id))] },
    );
    const taken = new Set(stored.map(turnId));
    const fresh = uniqBy(verdicts, turnId).filter((verdict) => !taken.has(turnId(verdict)));
    if (fresh.length === 0) return 0;
    const part = { rows: { verdicts: fresh }, manifest: { verifier } };
    await workspace.publish('verdicts', digest(verifier, fresh), part, scratch);
    return fresh.length;
  });
}
