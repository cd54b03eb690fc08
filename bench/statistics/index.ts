// How often ratings, promotions and the intervals of sweeps are right, on simulated players whose strength is known.
import { simulatePromotions, simulateRatings } from './simulations.js';
import { simulateDetection, simulateSweeps } from './sweeps.js';

const ratings = [10, 200, 1000].map((games) => ({ games, ...simulateRatings({ trials: 400, games }) }));
const promotions = [0.45, 0.5, 0.55, 0.6, 0.65].map((winRate) => ({
  win_rate: winRate,
  ...simulatePromotions({ trials: 4000, winRate }),
}));
const sweeps = [1, 2, 3, 5].flatMap((seeds) =>
  [0, 0.03, 0.08].flatMap((training) =>
    [0, 0.2].map((dealLuck) => {
      const sweep = { trials: 2000, seeds, variants: 4, deals: 150, training, dealLuck, effect: 0.1 };
      return { seeds, training, deal_luck: dealLuck, ...simulateSweeps(sweep) };
    }),
  ),
);
const detection = [0.05, 0.1, 0.2].map((difference) => ({
  difference,
  found: simulateDetection({ trials: 2000, difference }),
}));
console.table(sweeps);
console.table(detection);
console.table(ratings);
console.table(promotions);
console.log(JSON.stringify({ sweeps, detection, ratings, promotions }));
