import type { BaseEvent } from '../games/game.js';
import type { StageContext } from '../stage/context.js';
import { counterfactualRules } from './counterfactual-rules.js';
import type { EffectOf } from './forks.js';
import { REPLY_FORMAT } from './judge.js';
import { outcomeRules } from './outcome-rules.js';
import { namesModule, ownRuleSet } from './own-rules.js';
import type { RuleSet } from './rule-set.js';
import type { LabelConfig } from './settings.js';
import type { Finding } from './verdict.js';

/** How a game's good speeches are verified. A speech's text is its move's `speech` or, with none, its whole answer. */
export interface SpeechChecks {
  /** The system prompt of an LLM judge. */
  rubric: string;
  /** Used when no judge is configured. */ factCheck?: FactCheck;
}

export interface FactCheck {
  /** Raised whenever a speech could get another verdict. */
  version: number;
  /** The types of the events that `check` is given. */
  events: string[];
  check(speech: { text: string; before: BaseEvent[] }): Finding;
}

export interface LabelHooks {
  /** The first is the default of `labels.rules`. Every game also has `outcome` and `counterfactual`. */
  ruleSets?: Record<string, RuleSet>;
  speechChecks?: SpeechChecks;
  /** What the other players can observe of a move, if not all of it. A fork plays answers with one effect only once. */
  effectOf?: EffectOf;
}

/** Labelling is done for a dataset, whose settings say whose turns are wanted. */
export type LabelContext = StageContext<
  LabelConfig & {
    plugin: LabelHooks;
    sft_dataset: { languages: string[] | null };
    kto_dataset: { agents: string[] | null; source: string };
  }
>;

export const ruleSetsOf = ({ ruleSets }: LabelHooks): Record<string, RuleSet> => ({
  outcome: outcomeRules,
  counterfactual: counterfactualRules,
  ...ruleSets,
});

/** The rule set that a config chooses, and the name that its labels are stored under. */
export function ruleSetOf({ plugin, labels: { rules } }: LabelContext['config']): RuleSet & { name: string } {
  const builtIn = ruleSetsOf(plugin);
  return namesModule(rules) ? ownRuleSet(rules, builtIn) : { ...(builtIn[rules] as RuleSet), name: rules };
}

/** Undefined where the chosen rules' labels stand unverified. A user's own rubric is applied under any rules. */
export function speechChecksOf(config: LabelContext['config']): SpeechChecks | undefined {
  const { rubric, judge } = config.verification;
  if (rubric) return { rubric: `${rubric.text}\n\n${REPLY_FORMAT}` };
  const { speechChecks } = config.plugin;
  return ruleSetOf(config).verified && (judge || speechChecks?.factCheck) ? speechChecks : undefined;
}
