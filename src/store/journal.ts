import { constants, existsSync } from 'node:fs';
import { type FileHandle, mkdir, open, readdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { groupBy } from 'es-toolkit';
import { glob } from 'tinyglobby';
import { hasCode, isDiskFull, TakenOver } from '../lib/errors.js';
import { entryLine, readEntries } from '../lib/lines.js';

const CLOSED = '.closed';
const APPEND_DURABLY = constants.O_WRONLY | constants.O_CREAT | constants.O_APPEND | constants.O_DSYNC;

/** Journal files by item, oldest first. */
export type JournalFiles = Record<string, string[]>;

async function journalsIn(folder: string, ignore: string[] = []): Promise<JournalFiles> {
  const files = await glob('*/**/*.jsonl', { cwd: folder, absolute: true, ignore });
  return groupBy(files.sort(), (file) => basename(file, '.jsonl'));
}

/**
 * One attempt at a piece of paid work. An attempt that timed out may still be running, so each
 * writes in a folder of its own, and a new attempt renames the older ones' folders. After that an older
 * attempt can start no call, and cannot publish what it has drafted there.
 */
export class Attempt {
  private constructor(
    private readonly root: string,
    readonly folder: string,
    private readonly earlier: JournalFiles[],
    /** Called while an answer waits for room on the disk. It may throw, to give up. */
    readonly whileDiskIsFull: () => void,
  ) {}

  static async claim(root: string, whileDiskIsFull = (): void => {}): Promise<Attempt> {
    await mkdir(root, { recursive: true });
    // Other unfinished work may already have paid for some of the same items.
    const beside = await journalsIn(dirname(root), [`${basename(root)}/**`]);
    return Attempt.#takeOver(root, beside, whileDiskIsFull);
  }

  /** An attempt at one shard of the attempt that has `folder`. It ends with that one. */
  static async claimShard(
    folder: string,
    shard: number,
    earlier: JournalFiles,
    whileDiskIsFull: () => void,
  ): Promise<Attempt> {
    const root = join(folder, `shard-${shard}`);
    // Not recursively, which would bring back the folder of an attempt that has been closed.
    await mkdir(root).catch((error) => {
      if (!hasCode(error, 'EEXIST')) throw error;
    });
    return Attempt.#takeOver(root, earlier, whileDiskIsFull);
  }

  static async #takeOver(root: string, elsewhere: JournalFiles, whileDiskIsFull: () => void): Promise<Attempt> {
    const names = (await readdir(root)).filter((name) => /^\d/.test(name)).sort();
    const folder = join(root, String(Number.parseInt(names.at(-1) ?? '0', 10) + 1).padStart(6, '0'));
    await mkdir(folder);
    for (const name of names.filter((name) => !name.endsWith(CLOSED))) {
      await rename(join(root, name), join(root, name + CLOSED));
    }
    return new Attempt(root, folder, [elsewhere, names.length > 0 ? await journalsIn(root) : {}], whileDiskIsFull);
  }

  assertNewest(): void {
    if (!existsSync(this.folder)) throw new TakenOver('A newer attempt has taken over this work');
  }

  earlierJournals(id: string): string[] {
    return this.earlier.flatMap((files) => files[id] ?? []);
  }

  journal(id: string): Journal {
    return new Journal(this, [...this.earlierJournals(id), join(this.folder, `${id}.jsonl`)]);
  }

  /** Deletes every attempt's journals, once all their work is stored. */
  async finish(): Promise<void> {
    this.assertNewest();
    await rm(this.root, { recursive: true, force: true });
  }
}

/** The answers that one game has been given so far. Each is on disk before it is used. */
export class Journal {
  readonly #entries: Map<string, unknown>;
  #file: Promise<FileHandle> | undefined;

  /** Files are oldest first, so an answer that reached a replaced attempt late loses to the newer one's. */
  constructor(
    private readonly attempt: Attempt,
    private readonly files: string[],
  ) {
    this.#entries = new Map(files.flatMap((file) => readEntries<[string, unknown]>(file)));
  }

  /** The journalled answer, or else the call's. After a `#`, a key names the prompt, so no other prompt's answer is reused. */
  async once<Answer extends object>(key: string, call: () => Promise<Answer>): Promise<Answer> {
    // Journals of format 1 do not say which prompt an answer was for.
    const known = this.#entries.get(this.#entries.has(key) ? key : (key.split('#')[0] as string));
    if (known) return known as Answer;
    this.attempt.assertNewest();
    const answer = await call();
    await this.#append(key, answer);
    return answer;
  }

  /** Lets a later attempt ask again. */
  forget(key: string): Promise<void> {
    return this.#append(key, null);
  }

  async #append(key: string, answer: unknown): Promise<void> {
    const line = Buffer.from(entryLine([key, answer]));
    for (; ; await sleep(1000)) {
      try {
        this.#file ??= open(this.files.at(-1) as string, APPEND_DURABLY).catch((error) => {
          this.#file = undefined;
          throw error;
        });
        if ((await (await this.#file).write(line)).bytesWritten === line.length) return;
      } catch (error) {
        if (hasCode(error, 'ENOENT')) this.attempt.assertNewest();
        if (!isDiskFull(error)) throw error;
      }
      this.attempt.whileDiskIsFull();
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await (await this.#file?.catch(() => undefined))?.close();
  }
}
