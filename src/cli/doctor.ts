import { mkdtempSync, rmSync, statfsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { OUTSIDE_A_RUN } from '../agents/endpoint.js';
import { tryEndpoint } from '../agents/probe.js';
import { isRemote, type RemoteSpec } from '../agents/spec.js';
import { loadConfig } from '../config/load.js';
import { type LoadedConfig, withPlugin } from '../config/schema.js';
import { messageOf } from '../lib/errors.js';
import { readJson } from '../lib/json.js';
import { packagePath } from '../lib/package.js';
import { gpusAskedFor } from '../runs/gpu-plan.js';
import { tryGame } from '../runs/trial-game.js';
import { trialsFor } from '../runs/trials.js';
import { visibleGpus } from '../runtime/gpus.js';
import { installedPython, systemPython } from '../runtime/python.js';
import { Workspace } from '../store/workspace.js';
import { configuredTemporal } from '../temporal/client.js';
import { temporalServer } from '../temporal/server.js';
import { type Options, print } from './options.js';
import { printable, say } from './progress.js';

/** Returns what it found, or throws what is wrong and how to fix it. */
type Check = () => Promise<string>;

const GIGABYTE = 2 ** 30;
const ANSWER_WITHIN_S = 120;

async function checkNode(): Promise<string> {
  const { engines } = readJson(packagePath('package.json')) as { engines: { node: string } };
  if (process.versions.node.localeCompare('20.20', 'en', { numeric: true }) < 0 || !process.features.require_module)
    throw new Error(`${process.version} is too old: install Node ${engines.node}.`);
  return process.version;
}

async function askPython(python: string, program: string, remedy: string): Promise<string> {
  const { failed, stdout, stderr, shortMessage } = await execa(python, ['-c', program], { reject: false });
  if (failed) throw new Error(`${stderr?.split('\n').at(-1) || shortMessage}. ${remedy}`);
  return stdout;
}

async function checkPython(): Promise<string> {
  const python = installedPython();
  if (!python) {
    const remedy = 'Install its venv module; on Debian, python3-venv.';
    const program = 'import ensurepip, sys; print(sys.version.split()[0])';
    const version = await askPython(await systemPython(), program, remedy);
    return `${version}. Its packages will be installed when they are first needed.`;
  }
  return askPython(
    python,
    'import aiohttp, llguidance, peft, pyarrow, sys, torch; print(sys.executable, "with PyTorch", torch.__version__)',
    'Install native/requirements.txt there, or unset MAKTO_PYTHON.',
  );
}

async function checkGpus(config: LoadedConfig): Promise<string> {
  const [{ length }, wanted] = [await visibleGpus(), gpusAskedFor(config)];
  if (length < wanted)
    throw new Error(
      `The config needs ${wanted}, and ${length} are visible. Check nvidia-smi and CUDA_VISIBLE_DEVICES.`,
    );
  if (length === 0) return 'None is visible, so models will run on the CPU.';
  const python = installedPython();
  const remedy = 'PyTorch cannot use it: update the driver, or set MAKTO_PYTHON to a build that suits it.';
  const name = python && (await askPython(python, 'import torch; print(torch.cuda.get_device_name())', remedy));
  return `${length} visible${name ? `, the first being ${name}` : ''}`;
}

async function checkTemporal(folder: string): Promise<string> {
  await using server = await temporalServer(folder, { note: say });
  return configuredTemporal() ? `${server.address}, namespace ${server.namespace}` : 'The embedded server starts.';
}

async function checkWorkspace(root: string): Promise<string> {
  const workspace = Workspace.open(root);
  const { bavail, bsize } = statfsSync(workspace.exists ? root : '.');
  const free = `${((bavail * bsize) / GIGABYTE).toFixed(1)} GB free`;
  if (bavail * bsize < GIGABYTE) throw new Error(`Only ${free}: make room, or choose another --workspace.`);
  return `${workspace.root}, ${free}`;
}

async function checkAgent(config: LoadedConfig, name: string, spec: RemoteSpec): Promise<string> {
  const [settings, trials] = await trialsFor(config, spec, config.verification.judge === name ? 'judge' : 'player');
  const withoutRetries = { ...settings, retry_for_s: 0, timeout_s: Math.min(spec.timeout_s, ANSWER_WITHIN_S) };
  const problem = await tryEndpoint(name, withoutRetries, { ...OUTSIDE_A_RUN, report: { warn: say } }, trials);
  return `${spec.model} answers${problem ? `, though not usably this time: ${problem}` : ''}.`;
}

export async function runDoctor(options: Options): Promise<void> {
  const config = withPlugin(loadConfig(options.config ?? {}, options.set));
  const folder = mkdtempSync(join(tmpdir(), 'makto-doctor-'));
  const checks: Record<string, Check> = {
    Node: checkNode,
    Python: checkPython,
    GPU: () => checkGpus(config),
    Temporal: () => checkTemporal(folder),
    Workspace: () => checkWorkspace(options.workspace),
  };
  if (config.plugin.install)
    checks.Game = async () =>
      [`${config.game.name} is played to its end, and replays.`, ...(await tryGame(config, { note: say }))].join(
        ' Another game failed: ',
      );
  for (const [name, spec] of Object.entries(config.agents))
    if (isRemote(spec)) checks[`Agent ${name}`] = () => checkAgent(config, name, spec);
  const findings = await Promise.all(
    Object.entries(checks).map(([check, run]) =>
      run().then(
        (message) => ({ check, ok: true, message }),
        (error) => ({ check, ok: false, message: messageOf(error) }),
      ),
    ),
  );
  rmSync(folder, { recursive: true });
  print(options, findings, () =>
    printable(findings.map(({ check, ok, message }) => `${ok ? '✓' : '✗'} ${check}: ${message}`).join('\n')),
  );
  if (findings.some(({ ok }) => !ok)) process.exitCode = 1;
}
