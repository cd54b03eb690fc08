// Top to bottom. A layer imports only from those below it, types included. docs/architecture.md says what each is for.
const LAYERS = [
  'src/cli',
  'src/web',
  'src/api',
  'src/temporal',
  'workflows',
  'activities',
  'src/runs',
  'src/config',
  'src/environments',
  'src/plugins',
  'src/skins',
  'src/exchange',
  'src/training',
  'src/studies',
  'src/evaluation',
  'src/datasets',
  'src/labels',
  'src/arena',
  'src/agents',
  'src/models',
  'src/runtime',
  'src/stage',
  'src/settings',
  'src/store',
  'src/games',
  'src/lib',
];

const inside = (folders) => `^(${folders.join('|')})/`;

const rules = {
  'no-cycles': { from: {}, to: { circular: true } },
  'no-missing-file': { from: {}, to: { path: '^\\.', couldNotResolve: true } },
  'every-file-is-in-a-layer': { from: { pathNot: inside(LAYERS) }, to: {} },
  'games-stand-apart': {
    from: { path: '^src/plugins/([^/]+)/' },
    to: { path: '^src/plugins/[^/]+/', pathNot: '^src/plugins/$1/' },
  },
  // The package's exports name the built-in games. All else reaches one through the registry.
  'only-plugins-know-a-game': {
    from: { pathNot: '^src/(plugins/|api/index\\.ts)' },
    to: { path: '^src/plugins/[^/]+/' },
  },
  'games-do-no-io': {
    from: { path: '^src/games/' },
    to: { dependencyTypes: ['core'], pathNot: '^(node:)?(crypto|assert/strict)$' },
  },
  ...Object.fromEntries(
    LAYERS.slice(1).map((layer, index) => [
      `${layer.replace('src/', '')}-imports-only-lower-layers`,
      { from: { path: inside([layer]) }, to: { path: inside(LAYERS.slice(0, index + 1)) } },
    ]),
  ),
};

export default {
  forbidden: Object.entries(rules).map(([name, rule]) => ({ name, severity: 'error', ...rule })),
  options: { tsPreCompilationDeps: true, doNotFollow: 'node_modules', exclude: '\\.(css|svg|html)$' },
};
