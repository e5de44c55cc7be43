from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("shop", "0003_widen")]
    operations = [migrations.RenameField("Order", "total", "total_amount")]
