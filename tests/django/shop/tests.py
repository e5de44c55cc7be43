"""The application's own tests, written as docs/developing.md advises."""

from django.db import connection
from django.test import TestCase, TransactionTestCase

from shop.models import Order


def changes():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT op, new ->> 'state' FROM graphpg_events.change ORDER BY id"
        )
        return cursor.fetchall()


class RolledBack(TestCase):
    def test_paying_raises_an_event(self):
        Order.objects.create(state="new")
        Order.objects.update(state="paid")
        self.assertEqual(changes(), [("insert", "new"), ("update", "paid")])


class Flushed(TransactionTestCase):
    def setUp(self):
        with connection.cursor() as cursor:
            cursor.execute("TRUNCATE graphpg_events.event, graphpg_events.message")

    def test_before_a_flush(self):
        Order.objects.create(state="first")
        self.assertEqual(changes(), [("insert", "first")])

    def test_behind_a_flush(self):
        Order.objects.create(state="second")
        self.assertEqual(changes(), [("insert", "second")])
