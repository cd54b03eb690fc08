import type { Client, Connection } from '@temporalio/client';
import { SEARCH_ATTRIBUTES } from '../runs/progress.js';

/** As Temporal's API numbers them. */
const TYPES = { KEYWORD: 2, KEYWORD_LIST: 7 };

/** Returns whether the server knows them all. A workflow that set one which it does not know would never go on. */
export async function registerSearchAttributes(client: Client): Promise<boolean> {
  const attributes = Object.values(SEARCH_ATTRIBUTES);
  // A search is allowed even where the operator service is not, as on Temporal Cloud.
  const query = attributes.map(({ name }) => `${name} = ''`).join(' AND ');
  const areKnown = (): Promise<boolean> => client.workflow.count(query).then(Boolean, () => false);
  if (await areKnown()) return true;
  const searchAttributes = Object.fromEntries(attributes.map(({ name, type }) => [name, TYPES[type]]));
  await (client.connection as Connection).operatorService
    .addSearchAttributes({ namespace: client.options.namespace, searchAttributes })
    .catch(() => {});
  return areKnown();
}
