import { once } from 'node:events';
import { createServer } from 'node:net';
import { range } from 'es-toolkit';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../src/lib/ports.js';

const FIRST_EPHEMERAL = 32_768;

test('a port for a child is none that the kernel could hand to another socket meanwhile', async () => {
  const ports = await Promise.all(range(50).map(() => freePort('127.0.0.1')));
  expect(new Set(ports).size).toBe(50);
  expect(Math.max(...ports)).toBeLessThan(FIRST_EPHEMERAL);
});

test('a preferred port is given only while it is free', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => server.close());
  await once(server, 'listening');
  const { port } = server.address();
  expect(await freePort('127.0.0.1', port)).toBeLessThan(FIRST_EPHEMERAL);
  await once(server.close(), 'close');
  expect(await freePort('127.0.0.1', port)).toBe(port);
});
