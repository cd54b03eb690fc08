import { loadConfig } from '../config/load.js';
import type { Run } from '../runs/request.js';
import { Workspace } from '../store/workspace.js';
import { serveUi } from '../web/server.js';
import { interruption } from './interrupt.js';
import { limitsIn, type Options, print } from './options.js';
import { say } from './progress.js';
import { terminalWatcher } from './terminal.js';

const DEFAULT_PORT = 7860;

export async function showUi(options: Options & { host: string; port?: number; allowHost?: string[] }): Promise<void> {
  const workspace = Workspace.open(options.workspace);
  const { happened } = interruption();
  // Temporal is loaded only if someone plays.
  const execute = async (run: Run): Promise<unknown> => {
    const temporal = await import('../temporal/execute.js');
    return temporal.execute(Workspace.create(workspace.root), run, terminalWatcher(workspace, run.id));
  };
  await using server = await serveUi(workspace, {
    host: options.host,
    allowedHosts: options.allowHost ?? [],
    port: options.port ?? DEFAULT_PORT,
    anyPort: options.port === undefined,
    forTables: { config: loadConfig(options.config ?? {}, options.set), limits: limitsIn(options), execute, say },
  });
  const { url, token, exposed } = server;
  const link = `${url}/?token=${token}`;
  print(options, { url, token, workspace: workspace.root }, () => (exposed ? link : url));
  say(`Showing ${workspace.root}${workspace.exists ? '' : ', which is no workspace yet'}. Ctrl-C stops it.`);
  if (!exposed) say(`While people play, all but their seats is locked. Then open ${link}`);
  await happened;
}
