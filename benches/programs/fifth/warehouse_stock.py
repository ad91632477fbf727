"""Runs a warehouse's stock under two reordering policies, written the way Java would be."""

import random
import sys
from abc import ABC, abstractmethod


class OutOfStockException(Exception):
    pass


class Lot:
    def __init__(self, quantity, unitCost):
        self.__quantity = quantity
        self.__unitCost = unitCost

    def getQuantity(self):
        return self.__quantity

    def setQuantity(self, quantity):
        self.__quantity = quantity

    def getUnitCost(self):
        return self.__unitCost


class AbstractProduct(ABC):
    def __init__(self):
        self._lots = []

    @abstractmethod
    def getOrderQuantity(self, day):
        pass

    def getStockLevel(self):
        total = 0
        for lot in self._lots:
            total += lot.getQuantity()
        return total

    def receive(self, lot):
        self._lots.append(lot)

    def ship(self, quantity):
        if quantity > self.getStockLevel():
            raise OutOfStockException("Cannot ship " + str(quantity))
        cost = 0
        while quantity > 0:
            lot = self._lots[0]
            taken = min(quantity, lot.getQuantity())
            lot.setQuantity(lot.getQuantity() - taken)
            cost += taken * lot.getUnitCost()
            quantity -= taken
            if lot.getQuantity() == 0:
                self._lots.pop(0)
        return cost


class ReorderPointProduct(AbstractProduct):
    THRESHOLD = 45

    def getOrderQuantity(self, day):
        return 25 if self.getStockLevel() < ReorderPointProduct.THRESHOLD else 0


class PeriodicProduct(AbstractProduct):
    def __init__(self, period):
        super().__init__()
        self.__period = period

    def getOrderQuantity(self, day):
        if day % self.__period != 0:
            return 0
        return max(0, 14 * self.__period - self.getStockLevel())


class Main:
    @staticmethod
    def main(args):
        scale = float(args[1]) if len(args) > 1 else 1.0
        generator = random.Random(8)
        products = []
        for i in range(60):
            products.append(PeriodicProduct(3 + i % 7) if i % 3 == 0 else ReorderPointProduct())
        costOfGoods = 0
        missedOrders = 0
        for day in range(int(6000 * scale)):
            for product in products:
                quantity = product.getOrderQuantity(day)
                if quantity > 0:
                    product.receive(Lot(quantity, generator.randint(180, 240)))
            for _ in range(150):
                product = products[generator.randrange(len(products))]
                try:
                    costOfGoods += product.ship(generator.randint(1, 9))
                except OutOfStockException:
                    missedOrders += 1
        print("Cost of goods: " + str(costOfGoods) + ", missed orders: " + str(missedOrders))


if __name__ == "__main__":
    Main.main(sys.argv)
