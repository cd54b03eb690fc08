import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, realpathSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { check, lock } from 'proper-lockfile';
import { hasCode, InputError, ifThereIsRoom } from '../lib/errors.js';
import { namesIn } from '../lib/folders.js';
import { readJson, writeJson, writeWhole } from '../lib/json.js';
import { Draft } from './draft.js';
import { connect, type Parameters, plain, startQuery } from './duckdb.js';
import { MANIFEST } from './parts.js';
import { portableViews, VIEWS_FILE } from './portable-views.js';
import { COLLECTIONS, type Collection, type Row, type TableName } from './tables.js';
import { type SomeParts, viewStatements } from './views.js';

export const FORMAT_VERSION = 3;

/** A folder of immutable parts, and SQL over them. */
export class Workspace {
  readonly root: string;

  private constructor(
    root: string,
    private readonly only: SomeParts = {},
  ) {
    this.root = resolve(root);
    const { format = FORMAT_VERSION } = readJson<{ format: number }>(this.path('workspace.json')) ?? {};
    if (format > FORMAT_VERSION) {
      throw new InputError(
        `${this.root} has format ${format}, and this makto reads up to ${FORMAT_VERSION}: upgrade makto`,
      );
    }
  }

  /** For reading: creates nothing, and a workspace that does not exist yet is empty. */
  static open(root: string): Workspace {
    return new Workspace(root);
  }

  static create(root: string): Workspace {
    const workspace = new Workspace(root);
    mkdirSync(workspace.path('tmp'), { recursive: true });
    // Older parts stay as they are, but the format is raised, since an older makto could not read new parts.
    if (readJson<{ format: number }>(workspace.path('workspace.json'))?.format !== FORMAT_VERSION)
      writeJson(workspace.path('workspace.json'), { format: FORMAT_VERSION });
    const [file, views] = [workspace.path(VIEWS_FILE), portableViews()];
    if (!existsSync(file) || readFileSync(file, 'utf8') !== views) ifThereIsRoom(() => writeWhole(file, views));
    return workspace;
  }

  /** The same workspace, in which queries read only these parts of some collections. */
  within(parts: SomeParts): Workspace {
    return new Workspace(this.root, parts);
  }

  get exists(): boolean {
    return existsSync(this.path('workspace.json'));
  }

  /** The real path, which is the same through any symbolic link and differs for a copy. */
  get location(): string {
    return realpathSync(this.root);
  }

  path(...parts: string[]): string {
    return join(this.root, ...parts);
  }

  async query<Result>(sql: string, parameters: Parameters = {}): Promise<Result[]> {
    const rows: Result[] = [];
    for await (const chunk of this.stream<Result>(sql, parameters)) rows.push(...chunk);
    return rows;
  }

  /** The values of a query with one column. */
  async values<Value = string>(sql: string, parameters: Parameters = {}): Promise<Value[]> {
    return (await this.query<object>(sql, parameters)).map((row) => Object.values(row)[0]);
  }

  /** A query's rows, about two thousand at a time. */
  async *stream<Result>(sql: string, parameters: Parameters = {}): AsyncGenerator<Result[]> {
    const connection = await connect();
    try {
      for (const view of viewStatements(this.root, sql, this.only)) await connection.run(view);
      const result = await startQuery(connection, sql, parameters);
      for await (const chunk of result.yieldRowObjectJs()) yield plain(chunk) as Result[];
    } finally {
      connection.closeSync();
    }
  }

  manifest<Manifest>(collection: Collection, id: string): Manifest | undefined {
    return /^[\w-]+$/.test(id) ? readJson(this.path(collection, id, MANIFEST)) : undefined;
  }

  manifests<Manifest>(collection: Collection): Manifest[] {
    return namesIn(this.path(collection)).flatMap((id) => this.manifest<Manifest>(collection, id) ?? []);
  }

  /**
   * Returns the manifest of a part, building the part first unless it exists. It is built under `scratch`
   * and appears whole, by one rename.
   */
  async ensure<Manifest extends object>(
    collection: Collection,
    id: string,
    build: (draft: Draft) => Promise<Manifest>,
    scratch = this.path('tmp'),
  ): Promise<Manifest> {
    const existing = this.manifest<Manifest>(collection, id);
    if (existing) return existing;
    const prefix = `${collection}.${id}.`;
    const draft = new Draft(join(scratch, prefix + randomUUID()), this);
    await mkdir(draft.folder);
    try {
      const built = await build(draft);
      // A file's own time would not survive a copy of the workspace.
      const dated = collection === 'models' || collection === 'datasets';
      writeJson(join(draft.folder, MANIFEST), dated ? { ...built, created_at: new Date().toISOString() } : built);
      for (const table of COLLECTIONS[collection]) await draft.seal(table);
      await mkdir(this.path(collection), { recursive: true });
      await rename(draft.folder, this.path(collection, id));
    } catch (error) {
      // Another process may have published the same part first, and taken this draft away.
      if (!this.manifest(collection, id)) throw error;
    } finally {
      await rm(draft.folder, { recursive: true, force: true });
    }
    // Remove the drafts of this part that crashes left behind, which may be large.
    for (const other of namesIn(scratch)) if (other.startsWith(prefix)) await this.discard(join(scratch, other));
    return this.manifest<Manifest>(collection, id) as Manifest;
  }

  /** Like `ensure`, for a part whose rows are already in memory. */
  publish<Manifest extends object>(
    collection: Collection,
    id: string,
    { rows, manifest }: { rows: { [Table in TableName]?: Row<Table>[] }; manifest: Manifest },
    scratch?: string,
  ): Promise<Manifest> {
    const build = async (draft: Draft): Promise<Manifest> => {
      for (const table of COLLECTIONS[collection]) await draft.append(table, rows[table] ?? []);
      return manifest;
    };
    return this.ensure(collection, id, build, scratch);
  }

  /**
   * Serialises, across processes, writers that look at what is stored before they add to it. Each drafts in a
   * `scratch` folder that the next one deletes, so a writer that froze and lost its lock can publish nothing.
   */
  async exclusively<Result>(
    name: string,
    work: (scratch: string) => Promise<Result>,
    whileWaiting?: () => void,
  ): Promise<Result> {
    await using _lock = await this.lock(name, whileWaiting);
    const own = `${name}@${randomUUID()}`;
    await mkdir(this.path('tmp', own));
    try {
      for (const other of namesIn(this.path('tmp')))
        if (other.startsWith(`${name}@`) && other !== own) await this.discard(this.path('tmp', other));
      return await work(this.path('tmp', own));
    } finally {
      await rm(this.path('tmp', own), { recursive: true, force: true });
    }
  }

  /** Removes a folder atomically, by renaming it first. */
  async discard(folder: string): Promise<void> {
    const bin = this.path('tmp', `discarded-${randomUUID()}`);
    await rename(folder, bin).catch((error) => {
      if (!hasCode(error, 'ENOENT')) throw error;
    });
    await rm(bin, { recursive: true, force: true });
  }

  isLocked(name: string): Promise<boolean> {
    return check(this.path('tmp', name), { realpath: false });
  }

  /** The lock of a dead or frozen process lapses in ten seconds. `whileWaiting` may throw, to give up. */
  async lock(name: string, whileWaiting?: () => void): Promise<AsyncDisposable> {
    for (;;) {
      const release = await lock(this.path('tmp', name), {
        realpath: false,
        update: 2000,
        onCompromised: () => {},
      }).catch((error) => {
        if (!hasCode(error, 'ELOCKED')) throw error;
      });
      if (release) return { [Symbol.asyncDispose]: () => release().catch(() => {}) };
      whileWaiting?.();
      await sleep(100);
    }
  }
}
