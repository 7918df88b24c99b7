PRAGMA journal_mode = WAL;
CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT NOT NULL, subscribed BOOLEAN, joined DATE);
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER REFERENCES customers, total DECIMAL(10, 2), state TEXT,
                    placed_at DATETIME DEFAULT CURRENT_TIMESTAMP);
INSERT INTO customers SELECT value, 'customer ' || value, value % 2, date('2024-01-01', value || ' hours')
FROM generate_series(1, 2000);
INSERT INTO orders(customer, total, state) SELECT 1 + value % 2000, (value * 37 % 20000) / 100.0, 'paid'
FROM generate_series(1, 50000);
