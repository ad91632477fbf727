"""Balances a role-playing game by fighting its heroes against its monsters over and over."""

import random
import sys
from abc import ABC, abstractmethod


def roll(count, sides):
    return sum(random.randint(1, sides) for _ in range(count))


class Creature(ABC):
    max_health = 30
    armour = 1

    def __init__(self):
        self.health = self.max_health
        self.poison = 0
        self.initiative = roll(1, 20)

    @property
    def alive(self):
        return self.health > 0

    def hurt(self, amount, kind="physical"):
        if kind == "physical":
            amount = max(1, amount - self.armour)
        self.health -= amount

    def start_turn(self):
        if self.poison:
            self.hurt(self.poison, kind="poison")
            self.poison -= 1

    @abstractmethod
    def act(self, friends, foes): ...


class Fighter(Creature):
    max_health = 60
    armour = 3

    def act(self, friends, foes):
        min(foes, key=lambda foe: foe.health).hurt(roll(2, 8))


class Cleric(Fighter):
    max_health = 45

    def act(self, friends, foes):
        for friend in friends:
            if friend.health < friend.max_health // 3:
                friend.health += roll(2, 6)
                friend.poison = 0
                return
        super().act(friends, foes)


class Wizard(Creature):
    def __init__(self):
        super().__init__()
        self.mana = 9

    def act(self, friends, foes):
        if self.mana >= 4 and len(foes) > 1:
            self.mana -= 4
            for foe in foes:
                foe.hurt(roll(1, 10), kind="fire")
        else:
            self.mana += 1
            foes[0].hurt(roll(1, 4))


class Goblin(Creature):
    def act(self, friends, foes):
        pack = len([friend for friend in friends if isinstance(friend, Goblin)])
        random.choice(foes).hurt(roll(1, 6) + pack)


class Spider(Creature):
    def act(self, friends, foes):
        random.choice(foes).poison += 3


class Troll(Fighter):
    def start_turn(self):
        super().start_turn()
        if self.alive:
            self.health = min(self.max_health, self.health + 2)

    def hurt(self, amount, kind="physical"):
        super().hurt(amount * 2 if kind == "fire" else amount, kind)


def battle(heroes, monsters):
    order = sorted(heroes + monsters, key=lambda creature: -creature.initiative)
    rounds = 0
    while True:
        rounds += 1
        for creature in order:
            if creature.alive:
                creature.start_turn()
            good = [hero for hero in heroes if hero.alive]
            evil = [monster for monster in monsters if monster.alive]
            if not good or not evil:
                return bool(good), rounds
            if creature in good:
                creature.act(good, evil)
            elif creature in evil:
                creature.act(evil, good)


def main(scale):
    random.seed(20)
    victories = total_rounds = 0
    battles = max(1, round(5300 * scale))
    for _ in range(battles):
        monsters = [random.choice([Goblin, Goblin, Spider, Troll])() for _ in range(5)]
        won, rounds = battle([Fighter(), Fighter(), Cleric(), Wizard()], monsters)
        victories += won
        total_rounds += rounds
    print(f"heroes won {victories} of {battles} battles in {total_rounds} rounds")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1.0)
