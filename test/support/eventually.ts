import { expect } from 'vitest';

export const eventually = (read) => expect.poll(read, { timeout: 60_000, interval: 200 });
