import type { Workspace } from '../store/workspace.js';

export const logFile = (workspace: Workspace, id: string): string => workspace.path('runs', id, 'log.jsonl');
export const ledgerFile = (workspace: Workspace, id: string): string => workspace.path('runs', id, 'ledger.jsonl');
export const requestFile = (workspace: Workspace, id: string): string => workspace.path('runs', id, 'run.json');

export const metricsFile = (workspace: Workspace, id: string): string => workspace.path('runs', id, 'metrics.jsonl');
