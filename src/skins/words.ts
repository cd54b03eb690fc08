export const spaced = (name: string): string => name.replaceAll('_', ' ');

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

const TIMES = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeStyle: 'short' });

export const when = (time: string): string => TIMES.format(new Date(time));

export const resultOf = (winner: string): string =>
  winner === 'draw' ? 'Draw' : `${capitalised(spaced(winner).replaceAll('+', ' and '))} won`;
