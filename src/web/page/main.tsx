// First, so that a skin's own styles come after them.
import './styles/base.css';
import './styles/views.css';
import './styles/play.css';
import './styles/replay.css';
import { createRoot } from 'react-dom/client';
import { Redirect, Route, Switch } from 'wouter';
import { Empty } from './parts/empty.js';
import { Shell } from './parts/shell.js';
import { PlayerView } from './play/player.js';
import { DatasetView } from './views/dataset.js';
import { DatasetsView } from './views/datasets.js';
import { GameView, GuestGameView } from './views/game.js';
import { GamesView } from './views/games.js';
import { LeaderboardView } from './views/leaderboard.js';
import { LobbyView } from './views/lobby.js';
import { RunView } from './views/run.js';
import { RunsView } from './views/runs.js';

createRoot(document.getElementById('root') as HTMLElement).render(
  <Switch>
    <Route path="/seat/:key">{({ key }) => <PlayerView linkKey={key} />}</Route>
    <Route path="/seat/:key/replay/:moment?">
      {({ key, moment }) => <GuestGameView path={`/seat/${key}/replay`} moment={moment} />}
    </Route>
    <Route>
      <Shell>
        <Switch>
          <Route path="/">
            <Redirect to="/runs" replace />
          </Route>
          <Route path="/runs" component={RunsView} />
          <Route path="/runs/:id">{({ id }) => <RunView key={id} id={id} />}</Route>
          <Route path="/games" component={GamesView} />
          <Route path="/games/:id/:moment?">
            {({ id, moment }) => <GameView key={id} path={`/games/${id}`} moment={moment} />}
          </Route>
          <Route path="/datasets" component={DatasetsView} />
          <Route path="/datasets/:id">{({ id }) => <DatasetView key={id} id={id} />}</Route>
          <Route path="/leaderboard" component={LeaderboardView} />
          <Route path="/play" component={LobbyView} />
          <Route>
            <Empty title="There is no such page" />
          </Route>
        </Switch>
      </Shell>
    </Route>
  </Switch>,
);
