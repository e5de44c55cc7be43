from django.db import models


class Order(models.Model):
    state = models.CharField(max_length=200)
    total_amount = models.IntegerField(null=True)
