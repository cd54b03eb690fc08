import type { z } from 'zod';
import type { SeatingHooks } from '../arena/seating.js';
import type { DatasetConfig, DatasetHooks } from '../datasets/settings.js';
import type { MeasureHooks } from '../evaluation/measures.js';
import type { OfflineTest, TaskEvaluation } from '../evaluation/report.js';
import type { EvaluationContext } from '../evaluation/settings.js';
import type { Importer } from '../exchange/import.js';
import type { BaseMove, Game, TurnKind } from '../games/game.js';
import type { LabelHooks } from '../labels/context.js';
import type { Installer } from '../runtime/install.js';
import type { Fail } from '../settings/fields.js';
import type { GameSection } from '../settings/game.js';
import type { Pseudonyms } from '../store/people.js';
import type { GameFilter } from '../store/selection.js';
import type { Workspace } from '../store/workspace.js';

/**
 * All that is particular to one game. Only `game` is required. Each stage declares the hooks that it calls, beside its
 * settings; the ones below are called as a config is loaded, or as a stage of their own.
 */
export interface GamePlugin extends SeatingHooks, LabelHooks, DatasetHooks, MeasureHooks {
  game: Game;
  /** Its name in a sentence. */
  title?: string;
  /** Those of its wordings that do not begin with its name. */
  wordings?: string[];
  /** Installs what the game needs, unless it is there. */
  install?(installer: Installer): Promise<void>;
  /** The settings under `game` that may name a file, with their readers. A run keeps the content, not the path. */
  settingFiles?: Record<string, (path: string) => unknown>;
  /** Restates a config in another program's format as one of ours. Undefined for any other file. */
  foreignConfig?(value: unknown): z.ZodType<Record<string, unknown>> | undefined;
  checkConfig?(config: Omit<DatasetConfig, 'plugin'>, fail: Fail): void;
  /** For estimates of cost: how many tokens a model writes in each text of a move. */
  typicalTokens?(move: BaseMove, settings: GameSection): Partial<Record<string, number>>;
  importer?: Importer;
  /** By the name that `makto export games --format` takes. */
  exporters?: Record<
    string,
    (workspace: Workspace, games: string[], out: string, pseudonyms: Pseudonyms) => Promise<void>
  >;
  /** `makto eval --offline`: questions on human games, with no play. */
  offlineTest?: {
    /** Whether a turn is asked about. Each such turn takes two calls. */
    asks(turn: { kind: TurnKind; side: string }): boolean;
    run(
      context: EvaluationContext,
      agents: { candidate: string; baseline?: string },
      games: GameFilter,
    ): Promise<OfflineTest>;
  };
  /** `makto eval --tasks`: one agent on every held-out task. */
  evaluateTasks?(
    context: EvaluationContext,
    request: { candidate: string; rollouts: number; out: string },
  ): Promise<TaskEvaluation>;
  /** The tables that `makto ui` can open for people. */
  lobby?: {
    boards: string[];
    /** The likeliest first. `trainedOn` are the wordings that the opponent knows, if it is a trained model. */
    languagesFor(base: GameSection, trainedOn: string[]): string[];
    settingsFor(base: GameSection, table: { board: string; language: string }, trainedOn: string[]): GameSection;
  };
}
