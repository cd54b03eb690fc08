// Revises its private notes before each speech, and plays every turn with those notes in its prompt.
import type { CodeAgent, Message } from 'makto';

const REFLECT = 'Do not answer yet. In plain text, write brief notes for yourself: whom do you trust, and why?';

/** Additions go at the end, so that the prompts of a game still share their beginnings. */
const followedBy = (messages: Message[], text: string): Message[] =>
  messages.map((message) =>
    message === messages.at(-1) ? { ...message, content: `${message.content}\n\n${text}` } : message,
  );

const noteTaker: CodeAgent<{ notes: string }> = async ({ kind, messages, schema, memory, ask }) => {
  const withNotes = () =>
    memory.notes ? followedBy(messages, `Your notes: ${JSON.stringify(memory.notes)}`) : messages;
  if (kind === 'speech') memory.notes = await ask(followedBy(withNotes(), REFLECT));
  // Returning a call's reply as it is makes that call the one that training sees.
  return ask(withNotes(), schema);
};

export default noteTaker;
