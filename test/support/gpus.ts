import { chmodSync } from 'node:fs';
import { delimiter, dirname } from 'node:path';
import { writeFile } from './workspace.js';

/** The environment of a machine whose `nvidia-smi` lists some cards. */
export function withCards(count, mebibytes = 24_564) {
  const sizes = `for gpu in $(seq 0 ${count - 1}); do echo "$gpu, GPU-$gpu, ${mebibytes}"; done`;
  const script = writeFile('nvidia-smi', `#!/bin/sh\ncase "$1" in *memory*) ${sizes};; *) seq 0 ${count - 1};; esac\n`);
  chmodSync(script, 0o755);
  return { PATH: dirname(script) + delimiter + process.env.PATH };
}
