#!/usr/bin/env node
import { main } from '../dist/src/cli/main.js';

// A reader such as `head` may close the pipe early.
process.stdout.on('error', () => process.exit());

await main(process.argv.slice(2));
