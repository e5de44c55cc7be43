from django.db import migrations, models


class Migration(migrations.Migration):
    operations = [
        migrations.CreateModel(
            "Order",
            [
                ("id", models.BigAutoField(primary_key=True)),
                ("state", models.CharField(max_length=20)),
                ("total", models.IntegerField(null=True)),
                ("legacy", models.TextField(null=True)),
            ],
        )
    ]
