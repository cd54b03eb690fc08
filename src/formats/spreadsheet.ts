import { parse } from 'csv-parse/sync';
import { InputError, messageOf } from '../errors.js';

/** A spreadsheet would run a cell that starts so. Text that only looks guarded is guarded too, so that none is changed by a round trip. */
const FORMULA = /^'*[=+\-@\t\r]/;

export const guardCell = (text: string): string => (FORMULA.test(text) ? `'${text}` : text);

export const unguardCell = (text: string): string =>
  text.startsWith("'") && FORMULA.test(text) ? text.slice(1) : text;

/** The lines of a CSV file that hold anything, each with its place for messages. */
export function csvLines(path: string, text: string): { where: string; cells: string[] }[] {
  try {
    const lines = parse(text, {
      // Spreadsheets in much of the world save with semicolons.
      delimiter: /[,;\t]/.exec(text)?.[0],
      record_delimiter: ['\r\n', '\n', '\r'],
      ltrim: true,
      skip_empty_lines: true,
      skip_records_with_empty_values: true,
      info: true,
    }) as unknown as { record: string[]; info: { lines: number } }[];
    return lines.map(({ record, info }) => ({ where: `${path}, line ${info.lines}`, cells: record.map(unguardCell) }));
  } catch (error) {
    throw new InputError(`${path}: cannot be read: ${messageOf(error)}`);
  }
}
