BEGIN;
INSERT INTO orders(customer, total, state) SELECT value, abs(random() % 20000) / 100.0, 'new' FROM generate_series(1, 300);
UPDATE orders SET state = 'shipped' WHERE random() % 100 = 0;
DELETE FROM orders WHERE random() % 500 = 0;
COMMIT;
