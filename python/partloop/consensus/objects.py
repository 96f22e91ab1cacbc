"""Which clusters are real objects, supposing that the photo holds any."""

import numpy as np
from scipy.special import expit

from partloop.boxes import Floats, area, intersection
from partloop.consensus.clusters import Clusters
from partloop.consensus.groups import Flags, largest, pairs, total
from partloop.consensus.sightings import Keenness, salience_prior, tally
from partloop.consensus.table import Table

SPREAD = 2.0
SIZE = 0.5
RECALL = 2.0
WSPREAD = 1.0
FALSE = 0.05
FPRIOR = 10.0
ECHO = 0.3
CHANCE = 3.0
RIVAL = 0.3
COVER = 0.5
FLOOR = 0.1

class Objects:
    def __init__(self, table: Table, exact: Flags) -> None:
        self._table, self._exact = table, exact
        self._worker = table.worker[table.answer]
        self._recall = Keenness(len(table.workers), RECALL, WSPREAD)
        self.false_rate = np.full(len(table.workers), FALSE)

    def regroup(self, clusters: Clusters) -> None:
        table = self._table
        self._clusters = clusters
        questions, workers = len(table.questions), len(table.workers)
        self._lookers = lookers = np.flatnonzero(table.box_counts)
        cluster, row = pairs(clusters.question, table.question[lookers])
        drawn = clusters.cluster * len(table.question) + table.answer
        reported = np.isin(cluster * len(table.question) + lookers[row], drawn)
        self._seen = tally(cluster, table.worker[lookers[row]], reported, len(clusters), workers)
        self._unseen = tally(table.question[lookers], table.worker[lookers], np.zeros(len(lookers), bool), questions, workers)
        size = np.log(area(clusters.boxes))
        self.votes = votes = np.bincount(clusters.cluster, minlength=len(clusters))
        top = total(clusters.question, votes**2*size, questions)/np.maximum(total(clusters.question, votes**2, questions),1)
        self._salience = salience_prior(SIZE * np.clip(size - top[clusters.question],-3,3), SPREAD)
        self._typical = total(table.question, table.box_counts, questions) / np.maximum(np.bincount(table.question[lookers], minlength=questions), 1)
        share = area(table.boxes) / table.photo_size.prod(axis=1)[table.box_question]
        self.chance = CHANCE * np.minimum(share,1) * self._typical[table.box_question]

        order = np.argsort(row[~reported], kind="stable")
        box, miss = pairs(table.answer, lookers[row[~reported]][order])
        rival = cluster[~reported][order][miss]
        mine, theirs = table.boxes[box], clusters.boxes[rival]
        clash = intersection(mine, theirs) > COVER * np.minimum(area(mine), area(theirs))
        self._clash = box[clash], rival[clash]
        self.probability = votes / np.bincount(table.question[lookers], minlength=questions)[clusters.question]
        self._known = largest(table.box_question, self._exact * 1.0, questions)[clusters.question] > 0
        self._true = total(clusters.cluster, self._exact, len(clusters)) > 0

    def weigh(self, density: Floats) -> None:
        clusters, questions = self._clusters, len(self._table.questions)
        cluster, count = clusters.cluster, len(clusters)
        log_seen = self._recall.log_likelihood(self._seen)
        peak = log_seen.max(axis=1)
        joint = np.exp(log_seen - peak[:, None]) * self._salience
        self._posterior = joint / joint.sum(axis=1, keepdims=True)
        odds = peak + np.log(joint.sum(axis=1))
        ratio = density / self.chance + FLOOR
        echo = total(cluster, -np.log(1 / ratio + ECHO), count) * (1 - 1 / self.votes)
        box, rival = self._clash
        false = self.false_rate[self._worker]
        base = odds + echo - total(cluster, np.log(false), count)
        stronger = base[rival] > base[cluster[box]]
        botched = RIVAL * total(box, self.probability[rival] * stronger, len(cluster))
        odds = odds + echo - total(cluster, np.log(false + botched), count)
        self._stray = false / (false + botched)

        # At least one object is there
        odds = np.clip(odds, -30, 30)
        none = total(clusters.question, -np.logaddexp(0, odds), questions)
        some = 1 - np.exp(none) * (1 - NONE)
        self.probability = np.where(self._known, self._true, np.minimum(expit(odds) / some[clusters.question], 1))
        self.lost = np.exp(none) * NONE / some
        missed = np.exp(self._recall.log_likelihood(self._unseen))[clusters.question] * self._salience
        missed *= (self.probability * ~self._known / (1 - missed.sum(axis=1)))[:, None]
        self._missed = total(clusters.question, missed, questions)
        self.unseen = self._missed.sum(axis=1)

    def learn(self, presence: Floats) -> None:
        table, clusters = self._table, self._clusters
        real = presence[clusters.question] * self.probability
        counts = self._seen.T @ (real[:, None] * self._posterior) + self._unseen.T @ (presence[:, None] * self._missed)
        self._recall.learn(counts)
        workers = len(table.workers)
        wrong = (presence[clusters.question] - real)[clusters.cluster]
        false = total(self._worker, wrong * (self._stray if STRAY else 1), workers)
        objects = presence * np.maximum(total(clusters.question, self.probability, len(presence)), 1)
        chances = total(table.worker[self._lookers], objects[table.question[self._lookers]], workers)
        crowd = (false.sum() + FALSE * CPRIOR) / (chances.sum() + CPRIOR)
        self.false_rate = (false + crowd * FPRIOR) / (chances + FPRIOR)
NONE = 0.3
STRAY = 0
CPRIOR = 50
