import type OpenAI from 'openai';
import { z } from 'zod';

const LISTING_MS = 5000;

const cards = z.array(z.object({ id: z.string(), parent: z.string().nullish(), max_model_len: z.int().nullish() }));

/** A model's context length, if its server lists that as vLLM does. An adapter has that of its base. */
export async function listedWindow(client: OpenAI, model: string): Promise<number | undefined> {
  const listing = await client.models.list({ signal: AbortSignal.timeout(LISTING_MS) }).catch(() => undefined);
  const cardOf = (name: string | null | undefined) =>
    cards.safeParse(listing?.data).data?.find(({ id }) => id === name);
  return cardOf(model)?.max_model_len ?? cardOf(cardOf(model)?.parent)?.max_model_len ?? undefined;
}
