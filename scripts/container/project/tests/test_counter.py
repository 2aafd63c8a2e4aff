import subprocess

from counter import count

PORT = 6390


def test_visits_are_counted():
    command = ["redis-server", "--port", str(PORT), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as redis:
        try:
            assert any("Ready to accept" in line for line in redis.stdout)
            assert [count(PORT), count(PORT)] == [1, 2]
        finally:
            redis.terminate()
