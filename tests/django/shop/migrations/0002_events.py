import os
from pathlib import Path

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("shop", "0001_orders")]
    operations = [migrations.RunSQL([Path(os.environ["EVENTS_DDL"]).read_text()])]
