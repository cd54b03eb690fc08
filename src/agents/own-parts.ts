import { stringify } from 'yaml';
import { loadOwnModule, type OwnModule } from '../runtime/own-module.js';
import { textSource } from '../settings/own-text.js';
import { type Source, sourcesIn } from '../store/sources.js';
import { contentOf, type PromptEdits } from './wording.js';

/** What a user has added to an agent. */
export interface OwnParts {
  code: OwnModule | undefined;
  /** Stands in for the settings of the same names in an identity: contents, and no paths. */
  identity: object;
  sources: Source[];
}

export function ownPartsOf(spec: object): OwnParts {
  const { code: path, ...edits }: PromptEdits & { code?: string } = spec;
  const code = path ? loadOwnModule(path) : undefined;
  return {
    code,
    identity: { ...contentOf(edits), code: code?.revision },
    sources: [...promptSources(edits), ...sourcesIn('code', code?.files ?? [])],
  };
}

export const promptSources = ({ system_prompt, wording }: PromptEdits): Source[] => [
  ...textSource('system_prompt', system_prompt),
  ...textSource('wording', wording && { file: wording.file, text: stringify(wording.passages) }),
];
