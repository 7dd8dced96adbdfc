# Merge these keys into the file that you give to `ray up`. They install the shipper on every node, as a systemd
# unit that starts before Ray and outlives it. The image needs systemd, sudo and Python 3.11 or later.

file_mounts:
  # A copy of the repository with no build products: git clone . ../holter-clean
  ~/holter: ../holter-clean
  # Your copy of deploy/systemd/holter.toml, with this cluster's name and your brokers.
  ~/holter.toml: ./holter.toml

# To install on the head alone, make these head_setup_commands.
setup_commands:
  - sudo python3 -m venv /opt/holter
  - sudo /opt/holter/bin/pip install --quiet --constraint ~/holter/constraints.txt ~/holter
  - id holter || sudo useradd --system --shell /usr/sbin/nologin holter
  - sudo install -D --mode 644 ~/holter.toml /etc/holter/holter.toml
  - sudo install --mode 644 ~/holter/deploy/systemd/holter-ship.service /etc/systemd/system/
  - sudo systemctl daemon-reload
  - sudo systemctl enable holter-ship
  - sudo systemctl restart holter-ship
