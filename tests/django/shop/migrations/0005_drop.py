from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("shop", "0004_rename")]
    operations = [migrations.RemoveField("Order", "legacy")]
