import type { Skin } from '../../../skins/skin.js';
import { plain } from './plain.js';

const SKINS = import.meta.glob<Skin>('../../../plugins/*/skin/index.{ts,tsx}', { eager: true, import: 'skin' });

/** A plug-in's folder is named after its game. */
export function skinFor(game: string, language = 'en'): Skin {
  const skin = Object.entries(SKINS).find(([path]) => path.includes(`/plugins/${game}/skin/`))?.[1] ?? plain;
  return skin.translations?.[language] ?? skin;
}
