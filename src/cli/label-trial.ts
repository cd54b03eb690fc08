import { devNull } from 'node:os';
import { sortBy } from 'es-toolkit';
import { loadConfig } from '../config/load.js';
import { withPlugin } from '../config/schema.js';
import { type RuleReport, type Trial, tryLabels } from '../labels/trial.js';
import { labelsOfRules, labelsOfVerifier } from '../labels/trial-labels.js';
import { InputError } from '../lib/errors.js';
import { count, counted, percent } from '../lib/figures.js';
import type { Count } from '../lib/intervals.js';
import { Budget } from '../stage/budget.js';
import { Reporter } from '../stage/log.js';
import { type GameFilter, ownGames } from '../store/selection.js';
import { Workspace } from '../store/workspace.js';
import { given, type Options, print } from './options.js';
import { tableOf } from './tables.js';

type TrialOptions = Options & { against?: string; judge?: string | true };

export async function showLabelTrial(
  rules: string | undefined,
  filter: GameFilter,
  options: TrialOptions,
): Promise<void> {
  const { judge } = options;
  if (judge && rules) throw new InputError('Name some rules, or give --judge, but not both');
  const configWith = (rules: string | undefined) =>
    withPlugin(loadConfig(options.config ?? {}, { ...options.set, ...given({ 'labels.rules': rules }) }));
  const [workspace, config] = [Workspace.open(options.workspace), configWith(rules)];
  const games = await ownGames({ workspace, config }, filter);
  if (games.length === 0)
    throw new InputError(
      `${workspace.root} has no such games of ${config.game.name}. For another game, give its --config`,
    );
  // A budget of nothing, so that no rule set can call a model.
  const [report, budget] = [new Reporter(devNull, 'label'), new Budget(devNull, { max_calls: 0 })];
  const context = { runId: '', config, workspace, report, budget, signal: new AbortController().signal };

  const tried = judge
    ? await labelsOfVerifier(workspace, judge === true ? undefined : judge, config.verification.reject_on)
    : await labelsOfRules(context, config.labels.rules, games);
  const usual = [...Object.keys(config.plugin.ruleSets ?? {}), 'outcome'].find((name) => name !== tried.name);
  const against = await labelsOfRules(
    context,
    configWith(options.against ?? usual ?? 'counterfactual').labels.rules,
    games,
  );
  const trial = await tryLabels(workspace, tried, against, { games, agents: filter.agents ?? [] });
  print(options, trial, () => describe(trial));
}

const share = ([hits, chances]: Count): string =>
  chances > 0 ? `${percent(hits / chances, 0)} of ${count(chances)}` : '–';

const commonest = (counts: Record<string, number>): string =>
  sortBy(Object.entries(counts), [([, turns]) => -turns])
    .slice(0, 4)
    .map(([name, turns]) => `${name} ${count(turns)}`)
    .join(', ');

function describe({ set, against, games, turns, rules }: Trial): string {
  const rule = (report: RuleReport): string => report.rule;
  const firing = tableOf(rules, {
    rule,
    label: ({ good }) => (good === null ? '' : good ? 'good' : 'bad'),
    turns: (report) => count(report.turns),
    share: (report) => percent(turns > 0 ? report.turns / turns : null),
    agents: ({ by_agent }) => commonest(by_agent),
    roles: ({ by_role }) => commonest(by_role),
  });
  const agreement = tableOf(rules, {
    rule,
    [`the ${against} rules`]: ({ agreement }) => share(agreement.other_set),
    wins: ({ agreement }) => share(agreement.wins),
    'counterfactual labels': ({ agreement }) => share(agreement.counterfactual),
    overrules: ({ agreement }) => share(agreement.overrules),
  });
  const examples = tableOf(
    rules.flatMap(({ rule, examples }) => examples.map((example) => ({ rule, ...example }))),
    {
      rule: ({ rule }) => rule,
      turn: ({ id }) => id,
      role: ({ role }) => role,
      answer: ({ response }) => (response ?? '').replace(/\s+/g, ' ').slice(0, 80),
    },
  );
  return [
    `${set}, on ${counted(turns, 'turn')} of ${counted(games, 'game')}\n${firing}`,
    `Agreement, among the turns on which both have a view\n${agreement}`,
    `Examples, which makto lineage takes\n${examples}`,
  ].join('\n\n');
}
