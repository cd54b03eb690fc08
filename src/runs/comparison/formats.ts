import { stringify } from 'csv-stringify/sync';
import { guardCell } from '../../lib/spreadsheet.js';
import type { RunComparison } from './compare.js';
import { findingsOf, methodOf, tableOfComparison } from './presentation.js';

const inMarkdown = (text: string): string => text.replace(/[\\`*_[\]<>|&$~]/g, '\\$&').replaceAll('\n', '<br>');

export function asMarkdown(comparison: RunComparison): string {
  const { headings, blocks } = tableOfComparison(comparison);
  const line = (cells: string[]): string => `| ${headings.map((_, column) => cells[column] ?? '').join(' | ')} |`;
  const table = [
    line(headings),
    line(headings.map((_, column) => (column === 0 || column === headings.length - 1 ? '---' : '--:'))),
    ...blocks.flatMap(({ title, rows }) => [
      line([`**${inMarkdown(title)}**`]),
      ...rows.map((row) => line(row.map(inMarkdown))),
    ]),
  ];
  const notes = [methodOf(comparison), ...comparison.caveats, ...findingsOf(comparison)];
  return `${[table.join('\n'), ...notes.map(inMarkdown)].join('\n\n')}\n`;
}

const LATEX: Record<string, string> = {
  '\\': '\\textbackslash{}',
  '~': '\\textasciitilde{}',
  '^': '\\textasciicircum{}',
  '<': '\\textless{}',
  '>': '\\textgreater{}',
  '|': '\\textbar{}',
  // After a line break, these would be read as its options.
  '[': '{[}',
  '*': '{*}',
  '−': '$-$',
  '–': '--',
  '\n': '\\newline ',
};

const inLatex = (text: string): string =>
  text.replace(/[\\~^<>|[*−–\n#$%&_{}]/g, (sign) => LATEX[sign] ?? `\\${sign}`).replace(/"([^"]*)"/g, "``$1''");

export function asLatex(comparison: RunComparison): string {
  const { headings, blocks } = tableOfComparison(comparison);
  const line = (cells: string[]): string => `${cells.map(inLatex).join(' & ')} \\\\`;
  return [
    '% Needs \\usepackage{booktabs,graphicx}.',
    '\\begin{table}',
    `\\caption{${inLatex([methodOf(comparison), ...comparison.caveats].join(' '))}}`,
    '\\resizebox{\\linewidth}{!}{%',
    `\\begin{tabular}{l${'r'.repeat(headings.length - 2)}p{8cm}}`,
    '\\toprule',
    line(headings),
    ...blocks.flatMap(({ title, rows }) => [
      '\\midrule',
      `\\multicolumn{${headings.length}}{l}{\\emph{${inLatex(title)}}} \\\\`,
      ...rows.map(line),
    ]),
    '\\bottomrule',
    '\\end{tabular}}',
    '\\end{table}\n',
  ].join('\n');
}

/** One line for each metric of each variant, with rates as shares, and a column for each setting that differs. */
export function asCsv({ variants, metrics }: RunComparison): string {
  const lines = metrics.map(({ variant, seeds, values, ...figures }) => {
    const { settings, cost } = variants.find(({ name }) => name === variant) ?? {};
    return {
      variant,
      ...settings,
      ...figures,
      seeds,
      values,
      tokens: cost?.tokens ?? null,
      dollars: cost?.dollars ?? null,
    };
  });
  return stringify(lines, { header: true, cast: { string: guardCell } });
}
