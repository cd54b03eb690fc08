import { SeatMailbox } from '../agents/seat-mailbox.js';
import { agentsIn } from '../arena/seating.js';
import type { Workspace } from '../store/workspace.js';
import type { Run } from './request.js';

/** Where the people of a run play, if it has any. */
export function peopleVia(workspace: Workspace, { id, workflow, config }: Run): 'terminal' | 'browser' | undefined {
  if (workflow === 'study') return 'browser';
  const seated = (workflow === 'battle' ? agentsIn(config.battle.seating) : []).map((name) => {
    const spec = config.agents[name] ?? (name === 'human' ? { type: name, via: 'terminal' as const } : undefined);
    return spec && 'via' in spec ? spec.via : undefined;
  });
  const all = [...seated, ...SeatMailbox.ofRun(workspace, id).map(({ view }) => view?.via ?? 'terminal')];
  return all.includes('browser') ? 'browser' : all.find(Boolean);
}
