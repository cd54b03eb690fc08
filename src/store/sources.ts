import { digest } from '../lib/digest.js';
import type { Row } from './tables.js';
import type { Workspace } from './workspace.js';

/** A user's file, or a text from a config, with the setting that named it. */
export type Source = Pick<Row<'sources'>, 'setting' | 'file' | 'content'>;

export const sourcesIn = (setting: string, files: { file?: string; content: string }[]): Source[] =>
  files.map(({ file = null, content }) => ({ setting, file, content }));

/** Keeps what shaped an agent, a game, a rule set, a verifier or a dataset, since the files themselves will change. */
export async function storeSources(workspace: Workspace, owner: string, given: Source[]): Promise<void> {
  if (given.length === 0) return;
  const sources = given.map((source) => ({ owner, ...source, digest: digest(source.content) }));
  const id = digest(
    owner,
    given.map(({ setting, content }) => [setting, content]),
  );
  await workspace.publish('sources', id, { rows: { sources }, manifest: { owner } });
}
