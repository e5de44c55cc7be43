from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("shop", "0002_events")]
    operations = [
        migrations.AlterField("Order", "state", models.CharField(max_length=200))
    ]
