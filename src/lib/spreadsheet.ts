import { parse } from 'csv-parse/sync';
import { attempt, isEqual } from 'es-toolkit';
import { InputError, messageOf } from './errors.js';

/** A spreadsheet runs such a cell as a formula. Leading quotes match too, so that unescaping restores any text exactly. */
export const FORMULA = /^'*[=+\-@\t\r]/;

export const guardCell = (text: string): string => (FORMULA.test(text) ? `'${text}` : text);

export const unguardCell = (text: string): string =>
  text.startsWith("'") && FORMULA.test(text) ? text.slice(1) : text;

export interface Table {
  /** The names of its columns, as `nameOf` gives them. */
  names: string[];
  /** The lines below the header that hold anything, each with its place for messages. */
  lines: { where: string; cells: string[] }[];
}

/** How to recognise the line that names the columns. */
interface Header {
  nameOf(cell: string): string;
  matches(names: string[]): boolean;
  /** Whether a column is read. */
  matters(name: string): boolean;
}

const LINES_ABOVE_HEADER = 20;
const LINE_BREAK = /\r\n|\n|\r/;

const recordsIn = (text: string, delimiter: string): string[][] =>
  parse(text, { delimiter, record_delimiter: ['\r\n', '\n', '\r'], ltrim: true, relax_column_count: true });

/** A CSV file as a spreadsheet saves it, perhaps with a title or Excel's `sep=` line above its header. */
export function readTable(path: string, text: string, header: Header): Table {
  const top = text.split(LINE_BREAK, LINES_ABOVE_HEADER + 1);
  const { start, delimiter, above } = findHeader(top, header);
  let records: string[][];
  try {
    // Blank lines stand in for those above the header, so that the parser's own messages count from the top.
    const lines = new RegExp(`^(?:[^\\r\\n]*(?:${LINE_BREAK.source})){${start}}`);
    records = recordsIn(text.replace(lines, '\n'.repeat(start)), delimiter);
  } catch (error) {
    throw new InputError(`${path}: cannot be read: ${messageOf(error)}`);
  }
  let next = 1;
  const [first, ...rest] = records.flatMap((cells) => {
    const line = next;
    next += cells.join(' ').split(LINE_BREAK).length;
    return cells.some((cell) => cell.trim()) ? [{ line, cells }] : [];
  });
  const names = first?.cells.map(header.nameOf) ?? [];
  const twice = names.find((name, index) => header.matters(name) && names.indexOf(name) < index);
  if (twice) throw new InputError(`${path}, line ${first?.line}: ${twice}: two columns have this name; keep one`);
  // Sorting a sheet can carry its header down among the rows.
  const stray = above.findIndex((cells) => names.filter((name, at) => header.matters(name) && cells[at]).length > 1);
  if (stray >= 0)
    throw new InputError(`${path}, line ${stray + 1}: a row stands above the header; move the header to the top`);

  // Files that were joined repeat their header.
  const lines = rest.filter(({ cells }) => !isEqual(cells, first?.cells));
  const uneven = lines.find(({ cells }) => cells.length !== names.length);
  if (uneven)
    throw new InputError(
      `${path}: expected ${names.length} cells, as in the header, but got ${uneven.cells.length} on line ${uneven.line}; ` +
        `put quotes around a text with ${JSON.stringify(delimiter)} or a line break in it`,
    );
  return {
    names,
    lines: lines.map(({ line, cells }) => ({ where: `${path}, line ${line}`, cells: cells.map(unguardCell) })),
  };
}

/** If no line matches, the first is taken as the header. */
function findHeader(top: string[], header: Header): { start: number; delimiter: string; above: string[][] } {
  const declared = /^"?sep=(.)/i.exec(top[0] ?? '')?.[1];
  const cellsOf = (line: string, delimiter: string): string[] =>
    attempt(() => recordsIn(line, delimiter))[1]?.[0] ?? [];
  for (const [start, line] of top.entries()) {
    // Spreadsheets in much of the world save with semicolons.
    const delimiter = (declared ? [declared] : [',', ';', '\t']).find((each) =>
      header.matches(cellsOf(line, each).map(header.nameOf)),
    );
    if (delimiter) return { start, delimiter, above: top.slice(0, start).map((each) => cellsOf(each, delimiter)) };
  }
  const start = declared && top.length > 1 ? 1 : 0;
  return { start, delimiter: declared ?? /[,;\t]/.exec(top.join(''))?.[0] ?? ',', above: [] };
}
