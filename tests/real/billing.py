"""A billing API on Django REST framework, with its document by drf-spectacular at `/schema/`.

`python billing.py FOLDER PORT` serves it from a new SQLite file. The token is `TOKEN`.
"""

import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

TOKEN = "0123456789abcdef0123456789abcdef01234567"
STATUSES = {"d": "Draft", "o": "Overdue", "p": "Paid"}
CUSTOMERS = 120
INVOICES = 5_000
PAYMENTS = 230


def invoice(number):
    """Its facts. They are issued six hours apart, the highest number last."""
    return {
        "id": number,
        "customer_id": number * 7 % CUSTOMERS + 1,
        "status": "dop"[number * number % 7 % 3],
        "amount": Decimal(number * 7919 % 100_000) / 100,
        "age": timedelta(hours=6 * (INVOICES - number) + 3),
    }


@contextmanager
def billing(folder, port):
    """Yield the origin of a running server."""
    command = [sys.executable, __file__, str(folder), str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout.readline() == "ready\n"
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def configure(folder):
    import django
    from django.conf import settings

    settings.configure(
        SECRET_KEY="tests",
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=__name__,
        TIME_ZONE="UTC",
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": folder / "db"}},
        INSTALLED_APPS=[
            "django.contrib.auth",
            "django.contrib.contenttypes",
            "rest_framework.authtoken",
        ],
        LOGGING={"version": 1, "loggers": {"django.server": {"level": "CRITICAL"}}},
        REST_FRAMEWORK={
            "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
            "DEFAULT_AUTHENTICATION_CLASSES": ["rest_framework.authentication.TokenAuthentication"],
            "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
            "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
            "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
            "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
            "PAGE_SIZE": 50,
        },
        SPECTACULAR_SETTINGS={"TITLE": "Billing", "DISABLE_ERRORS_AND_WARNINGS": True},
    )
    django.setup()


def make_models():
    from django.db import models

    class Row(models.Model):
        class Meta:
            abstract, app_label, ordering = True, "billing", ("id",)

    class Customer(Row):
        name = models.CharField(max_length=40)
        country = models.CharField(max_length=2)

    class Invoice(Row):
        customer = models.ForeignKey(Customer, models.CASCADE)
        status = models.CharField(max_length=1, choices=STATUSES)
        amount = models.DecimalField(max_digits=9, decimal_places=2)
        issued = models.DateTimeField()

    class Payment(Row):
        memo = models.CharField(max_length=200)
        settled = models.BooleanField(default=False)

    return Customer, Invoice, Payment


def fill(customers, invoices, payments):
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.db import connection
    from rest_framework.authtoken.models import Token

    connection.cursor().execute("PRAGMA synchronous = OFF")
    call_command("migrate", verbosity=0)
    with connection.schema_editor() as editor:
        for model in (customers, invoices, payments):
            editor.create_model(model)
    Token.objects.create(key=TOKEN, user=User.objects.create(username="ann"))
    customers.objects.bulk_create(
        customers(id=n, name=f"Customer {n:03}", country=("DE", "CN", "US")[n % 3])
        for n in range(1, CUSTOMERS + 1)
    )
    now, rows = datetime.now(UTC), map(invoice, range(1, INVOICES + 1))
    invoices.objects.bulk_create(invoices(issued=now - row.pop("age"), **row) for row in rows)
    payments.objects.bulk_create(
        payments(id=n, memo=f"Payment P{n:03} " + "by transfer " * (n % 25))
        for n in range(1, PAYMENTS + 1)
    )


def make_urls(customers, invoices, payments):
    from django.urls import path
    from drf_spectacular.views import SpectacularJSONAPIView
    from rest_framework import pagination, routers, serializers, viewsets

    def view(model, serializer, **options):
        meta = type("Meta", (), {"model": model, "fields": "__all__"})
        shape = type(f"{model.__name__}Serializer", (serializer,), {"Meta": meta})
        options |= {"queryset": model.objects.all(), "serializer_class": shape}
        return type(f"{model.__name__}ViewSet", (viewsets.ModelViewSet,), options)

    class ByCursor(pagination.CursorPagination):
        ordering = "id"

    # One list for each of the framework's styles of paging. A customer's only id is its link.
    router = routers.SimpleRouter()
    by_offset = pagination.LimitOffsetPagination
    router.register(
        "customers",
        view(customers, serializers.HyperlinkedModelSerializer, pagination_class=by_offset),
    )
    filters = {"status": ["exact"], "customer": ["exact"], "issued": ["gte", "lt"]}
    router.register(
        "invoices", view(invoices, serializers.ModelSerializer, filterset_fields=filters)
    )
    router.register(
        "payments",
        view(
            payments,
            serializers.ModelSerializer,
            pagination_class=ByCursor,
            filterset_fields=["settled"],
        ),
    )
    return [path("schema/", SpectacularJSONAPIView.as_view()), *router.urls]


if __name__ == "__main__":
    configure(Path(sys.argv[1]))
    from django.core.servers.basehttp import run
    from django.core.wsgi import get_wsgi_application

    tables = make_models()
    fill(*tables)
    urlpatterns = make_urls(*tables)
    application = get_wsgi_application()
    run(
        "127.0.0.1",
        int(sys.argv[2]),
        application,
        threading=True,
        on_bind=lambda _: print("ready", flush=True),
    )
