import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { program } from '../src/cli/program.js';
import { packagePath } from '../src/lib/package.js';
import { TABLES } from '../src/store/tables.js';
import { Workspace } from '../src/store/workspace.js';
import { scratch } from './support/workspace.js';

const pages = [
  'README.md',
  'CONTRIBUTING.md',
  'CHANGELOG.md',
  ...readdirSync(packagePath('docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];
const read = (page) => readFileSync(packagePath(page), 'utf8');

const leavesOf = (command) => (command.commands.length > 0 ? command.commands.flatMap(leavesOf) : [command]);
const nameOf = (command) => (command.parent ? `${nameOf(command.parent)} ${command.name()}` : command.name());
const optionTable = (options) =>
  [
    '| Option | Meaning |\n|---|---|',
    ...options.map(
      ({ flags, description, defaultValue }) =>
        `| \`${flags}\` | ${description}${defaultValue === undefined ? '' : ` (default: ${defaultValue})`} |`,
    ),
  ].join('\n');

test('the page of commands is what they say of themselves; vitest --update rewrites it', async () => {
  const commands = leavesOf(program);
  const uses = ({ flags, description }) =>
    commands.filter(({ options }) =>
      options.some((other) => other.flags === flags && other.description === description),
    ).length;
  const common = [
    ...new Map(
      commands
        .flatMap(({ options }) => options)
        .filter((option) => uses(option) > 3)
        .map((option) => [option.flags, option]),
    ).values(),
  ];
  const sections = commands.flatMap((command) => {
    const [own, shared] = [false, true].map((wanted) =>
      command.options.filter((option) => uses(option) > 3 === wanted),
    );
    return [
      `## \`${nameOf(command)}${command
        .usage()
        .replace(/ ?\[options\]/, '')
        .replace(/^(?=\S)/, ' ')}\``,
      `${command.description().replace(/^./, (letter) => letter.toUpperCase())}.${shared.length > 0 ? ` It takes ${shared.map(({ long }) => `\`${long}\``).join(', ')}.` : ''}`,
      ...(own.length > 0 ? [optionTable(own)] : []),
    ];
  });
  const page = [
    '# Commands',
    'Every command takes `--workspace` and `--json`, and several share the rest of these.',
    optionTable([...program.options.slice(1), ...common]),
    ...sections,
  ];
  await expect(`${page.join('\n\n')}\n`).toMatchFileSnapshot(packagePath('docs/commands.md'));
});

test.each([...Object.keys(TABLES), 'runs', 'models', 'datasets'])(
  'the manual names every column of %s',
  async (view) => {
    const line = read('docs/workspace.md')
      .split('\n')
      .find((text) => text.startsWith(`| \`${view}\` |`));
    const columns = await Workspace.open(scratch()).query(`DESCRIBE ${view}`);
    expect(columns.map(({ column_name }) => column_name).filter((name) => !line.includes(`\`${name}\``))).toEqual([]);
  },
);

test('every link leads to a file, and to a heading in it', () => {
  const anchorsOf = (page) =>
    [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      return existsSync(packagePath(target)) && (!anchor || anchorsOf(target).includes(anchor))
        ? []
        : [`${page}${link}`];
    }),
  );
  expect(broken).toEqual([]);
});
