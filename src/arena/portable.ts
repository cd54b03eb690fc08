import { addressInEnvironment, type ResolvedAgent } from '../agents/resolve.js';
import { digest } from '../lib/digest.js';
import { RunStopped } from '../lib/errors.js';
import { loadOwnModule } from '../runtime/own-module.js';
import type { Terms } from '../stage/crew.js';

/** An agent as another worker is told of it, with what that worker must find to be the same on its side. */
export interface PortableAgent extends Omit<ResolvedAgent, 'own'> {
  code: { file: string; revision: string } | undefined;
  /** A digest, since a gateway's address may hold a key. */
  address: string;
}

export interface AgentTerms extends Terms {
  kind: 'agents';
  players: PortableAgent[];
  /** How the lead computes their models. */
  arithmetic: string;
}

/** What a helper reads of one piece of work. */
export interface Brief {
  job: string;
  players: PortableAgent[];
  input: unknown;
  concurrency: number;
}

export const portable = ({ own, ...player }: ResolvedAgent): PortableAgent => ({
  ...player,
  code: own?.code && { file: own.code.files[0]?.file as string, revision: own.code.revision },
  address: digest(addressInEnvironment(player.spec)),
});

/** Refuses an agent that would answer otherwise here than for the lead. */
export function onThisWorker({ code, address, ...player }: PortableAgent): ResolvedAgent {
  if (address !== digest(addressInEnvironment(player.spec)))
    throw new RunStopped(`Its environment gives "${player.name}" another address.`);
  const module = code && loadOwnModule(code.file);
  if (module?.revision !== code?.revision) throw new RunStopped(`It has another version of ${code?.file}.`);

  return { ...player, own: module && { code: module, identity: {}, sources: [] } };
}
