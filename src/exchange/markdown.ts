export const code = (text: string): string => `\`${text.replace(/[`|\n]/g, ' ')}\``;

export const table = (headings: string[], rows: (string | number)[][]): string =>
  [headings, headings.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
