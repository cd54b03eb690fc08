import { helpWithAgents } from '../src/arena/help.js';
import { playGames } from '../src/arena/play-games.js';
import type { AgentTerms } from '../src/arena/portable.js';
import type { LoadedConfig } from '../src/config/schema.js';
import { judgeGroups } from '../src/labels/judge-groups.js';
import { playForks } from '../src/labels/play-forks.js';
import type { StageContext } from '../src/stage/context.js';
import type { Help, Terms } from '../src/stage/crew.js';
import { helpAsRank, type RankTerms } from '../src/training/machines.js';

/** All the paid work that workers share. */
const JOBS = [playGames, playForks, judgeGroups];

/** Undefined if this worker would compute on another kind of device than the lead. */
export const prepareToHelp = (context: StageContext<LoadedConfig>, terms: Terms): Promise<Help | undefined> =>
  terms.kind === 'rank' ? helpAsRank(context, terms as RankTerms) : helpWithAgents(context, terms as AgentTerms, JOBS);
