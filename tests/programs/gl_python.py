"""gl_python.py moderngl|pyopengl|qt: clears twenty times through a Python binding, or in a Qt widget."""

import sys

if sys.argv[1] == "qt":
    from PyQt5.QtWidgets import QApplication, QOpenGLWidget

    class Widget(QOpenGLWidget):
        def paintGL(self):
            painted.append(self.context().isValid())

    application, painted = QApplication([]), []
    widget = Widget()
    widget.show()
    while len(painted) < 20:
        widget.update()
        application.processEvents()
    print(all(painted))
else:
    import moderngl

    context = moderngl.create_standalone_context()
    target = context.simple_framebuffer((4, 4))
    target.use()
    for _ in range(20):
        if sys.argv[1] == "moderngl":
            target.clear(1, 0, 1)
        else:
            from OpenGL import GL

            GL.glClearColor(1, 0, 1, 0)
            GL.glClear(GL.GL_COLOR_BUFFER_BIT)
    print(target.read()[:3].hex())
