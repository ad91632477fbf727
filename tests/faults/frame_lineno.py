"""A frame that has raised stays at that line."""


def main(n):
    xs = [i for i in range(3)]
    t = 0
    for i in range(n, -1, -1):
        t += 100 // i


def nest(n):
    for k in range(n):
        size = len([x for x in range(300)])
        size //= n - 1 - k
    return [x for x in range(3)]


for function in main, nest:
    try:
        function(3_000)
    except ZeroDivisionError as e:
        tb = e.__traceback__.tb_next
        print(tb.tb_lineno, tb.tb_frame.f_lineno)
