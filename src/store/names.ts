import { compact, uniq } from 'es-toolkit';
import { InputError } from '../lib/errors.js';
import { namesIn } from '../lib/folders.js';
import { readJson, writeJson } from '../lib/json.js';
import type { Workspace } from './workspace.js';

/** The folders in which things of each kind have their ids. */
const FOLDERS = { model: ['models', 'freed_models'], dataset: ['datasets'], run: ['runs'], batch: ['batches'] };
export type Kind = keyof typeof FOLDERS;

const NAMES_FILE = 'names.json';

/** What a user calls a run, a model or a dataset. A name is unique within its kind. */
export interface Label {
  name?: string;
  tags: string[];
}
type Entry = Label & { id: string; kind: Kind };

const entriesIn = (workspace: Workspace): Entry[] => readJson(workspace.path(NAMES_FILE)) ?? [];

/** By id. */
export function labelsIn(workspace: Workspace): (id: string) => Label {
  const labels = new Map(entriesIn(workspace).map(({ id, name, tags }) => [id, { name, tags }]));
  return (id) => labels.get(id) ?? { tags: [] };
}

export const labelOf = (workspace: Workspace, id: string): Label => labelsIn(workspace)(id);

/** With a dot or a slash, a name would be taken for a path. */
const WORD = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_-]{0,63}$/u;
const RESERVED = ['sft', 'kto', 'grpo', 'champion', 'earlier_champions', 'random', 'human'];

export const holderOf = (workspace: Workspace, kind: Kind, name: string): string | undefined =>
  entriesIn(workspace).find((entry) => entry.kind === kind && entry.name === name)?.id;

export function checkLabel(workspace: Workspace, kind: Kind, id: string, { name, tags }: Label): void {
  const odd = [...(name === undefined ? [] : [name]), ...tags].find((word) => !WORD.test(word));
  if (odd !== undefined)
    throw new InputError(`"${odd}" cannot be a name or a tag: use up to 64 letters, digits, hyphens and underscores`);
  if (name === undefined) return;
  if (RESERVED.includes(name) || /^([a-z-]+-)?[0-9a-f]{16}$/.test(name))
    throw new InputError(`"${name}" would be taken for an id, or for one of makto's own agents: choose another name`);
  const holder = holderOf(workspace, kind, name) ?? id;
  if (holder !== id)
    throw new InputError(
      `"${name}" is the name of the ${kind} ${holder}: choose another, or free it with makto name ${holder} --remove`,
    );
}

export function relabel(workspace: Workspace, kind: Kind, id: string, change: (label: Label) => Label): Promise<Label> {
  return workspace.exclusively('names', async () => {
    const { name, tags } = change(labelOf(workspace, id));
    const label = { name, tags: uniq(tags).sort() };
    checkLabel(workspace, kind, id, label);
    writeJson(workspace.path(NAMES_FILE), [
      ...entriesIn(workspace).filter((entry) => entry.id !== id),
      { id, kind, ...label },
    ]);
    return label;
  });
}

/** An id starts with its kind, which may be left out, as in `3f2a` for `kto-3f2a…`. A prefix reaches into the digits. */
const isPrefix = (given: string, id: string): boolean =>
  (id.startsWith(given) && /-(\d|[0-9a-f]+$)/.test(given)) ||
  (/^[0-9a-f]{4}/.test(given) && id.slice(id.lastIndexOf('-') + 1).startsWith(given));

/** What an id, a name or a unique prefix of an id stands for. A name that several kinds have means the first of them. */
export function lookUp(workspace: Workspace, given: string, kinds: Kind[]): { id: string; kind: Kind } | undefined {
  const all = kinds.flatMap((kind) =>
    uniq(FOLDERS[kind].flatMap((folder) => namesIn(workspace.path(folder)))).map((id) => ({ id, kind })),
  );
  const [named] = compact(kinds.map((kind) => holderOf(workspace, kind, given)));
  const exact =
    all.find(({ id }) => id === given) ??
    all.find(({ id }) => id === named) ??
    all.find(({ id }) => given.includes('.') && id.endsWith(`-${given}`));
  if (exact) return exact;
  const matches = all.filter(({ id }) => isPrefix(given, id));
  // The ids of a sweep's runs begin with the sweep's own.
  const distinct = matches.filter(({ id }) => !matches.some((other) => id.startsWith(`${other.id}.`)));
  if (distinct.length > 1)
    throw new InputError(
      `"${given}" could be ${distinct
        .slice(0, 5)
        .map(({ id }) => id)
        .join(' or ')}${distinct.length > 5 ? ' or others' : ''}: give more of it`,
    );
  return distinct[0];
}

/** Whatever stands for nothing in the workspace is returned as it is, since it may be a folder or a Hugging Face id. */
export const idOf = (workspace: Workspace, given: string, ...kinds: Kind[]): string =>
  lookUp(workspace, given, kinds)?.id ?? given;

/** Among the players of stored games, an agent's own name comes before one that a model was given. */
export async function playerOf(workspace: Workspace, given: string): Promise<string> {
  const seated = await workspace.query('SELECT 1 FROM seats WHERE agent = $given LIMIT 1', { given });
  return seated.length > 0 ? given : idOf(workspace, given, 'model');
}
